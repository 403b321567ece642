import pytest
from support import fruit, write_csv

from tiercnn import read
from tiercnn.readers import Layout, open_records

TEXTS, LABELS = fruit(30)
NOTES = [f"see note {row} here" for row in range(30)]


@pytest.mark.parametrize(
    "cells",
    [
        ["[0, 1, 1]", "[0, 0, 0]"],
        ["[0. 1. 1.]", "[0.0, 0.0, 0.0]"],
        ["[false, true, true]", "[false, false, false]"],
    ],
)
def test_lists_of_zeros_and_ones_mark_positions(tmp_path, cells):
    path = write_csv(tmp_path / "data.csv", ["text", "labels"], TEXTS[:2], cells)
    assert read(path)[1] == [["1", "2"], []]


def test_a_short_comment_yields_to_the_description(tmp_path):
    header = ["Description", "Comment", "label"]
    assert read(write_csv(tmp_path / "data.csv", header, TEXTS, NOTES, LABELS))[0] == TEXTS


def test_a_larger_text_that_is_left_out_is_named(tmp_path):
    path = write_csv(tmp_path / "data.csv", ["story", "text", "label"], TEXTS, NOTES, LABELS)
    with pytest.warns(UserWarning, match="'story' holds more text"):
        assert read(path)[0] == NOTES


def test_the_remembered_body_is_read_when_its_title_is_gone(tmp_path):
    path = write_csv(tmp_path / "data.csv", ["details", "comment"], TEXTS, NOTES)
    with (
        pytest.warns(UserWarning, match="lacks the text column 'subject'"),
        open_records(path, remembered=Layout(("subject", "details"))) as records,
    ):
        assert [record.text for record in records] == TEXTS
