"""No command replaces a person's work unasked, and each replaces its own untouched output."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import FIXTURES, fruit, write_csv, write_small_config

from tiercnn.writers.results import Predictions

MODEL = FIXTURES / "v1-two-tiers.tiercnn"
COMMANDS = {
    "predict": ["predict", MODEL, "rows.csv"],
    "suggest": ["suggest", MODEL, "rows.csv", "-n", 5],
    "audit": ["audit", "rows.csv", "--config", "small.toml"],
    "filter": ["filter", MODEL, "rows.csv", "--only", "pear"],
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = fruit(30)
    write_csv(Path("rows.csv"), ["id", "text", "label"], range(30), texts, labels[:20] + [""] * 10)
    write_small_config(Path("small.toml"), epochs=1)


@pytest.fixture(params=["here", "on another machine"])
def written(request, tiercnn, receipts):
    """Runs a command. Elsewhere, there is no receipt of what it wrote."""

    def write(*command):
        tiercnn(*command)
        if request.param != "here":
            shutil.rmtree(receipts, ignore_errors=True)

    return write


def rewritten(change):
    def edit(path):
        change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)

    return edit


def with_an_extra_cell(path):
    header, first, *rest = path.read_text().splitlines()
    path.write_text("\n".join([header, f"{first},ask again", *rest]))


EDITS = {
    "an added column": rewritten(lambda table: table.assign(checked="yes")),
    "a typed label": rewritten(lambda table: table.assign(label=["plum", *table.label[1:]])),
    "an extra cell": with_an_extra_cell,
    "saved as a picture": lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_table_that_was_worked_on_is_kept(tiercnn, written, name, edit):
    written(*(command := [*COMMANDS[name], "-o", "out.csv"]))
    ours = (path := Path("out.csv")).read_bytes()
    EDITS[edit](path)
    theirs = path.read_bytes()
    assert "--overwrite" in tiercnn(*command, status=2).err
    assert path.read_bytes() == theirs
    tiercnn(*command, "--overwrite")
    assert path.read_bytes() == ours
    assert {x.name for x in Path().iterdir()} == {"out.csv", "rows.csv", "small.toml"}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("name", ["predict", "suggest", "audit"])
def test_untouched_output_is_replaced(written, name, suffix):
    Path(f"out{suffix}").touch()
    for _ in range(2):
        written(*COMMANDS[name], "-o", f"out{suffix}")
    assert Path(f"out{suffix}").stat().st_size


def test_so_it_is_after_the_data_has_changed(tiercnn):
    for seed in (1, 2):
        write_csv(Path("rows.csv"), ["text", "label"], *fruit(30, seed))
        for name in ("predict", "audit", "filter"):
            tiercnn(*COMMANDS[name], "-o", f"{name}.csv")
    assert pd.read_csv("predict.csv").text.tolist() == fruit(30, 2)[0]


@pytest.mark.parametrize(
    ("name", "column"),
    [("predict", "predicted_label"), ("audit", "suggested_label"), ("predict", "id")],
)
def test_a_cell_that_was_typed_over_is_kept(tiercnn, written, name, column):
    written(*(command := [*COMMANDS[name], "-o", "out.csv"]))
    rewritten(lambda table: table.assign(**{column: "pear"}))(Path("out.csv"))
    assert "--overwrite" in tiercnn(*command, status=2).err


def test_another_models_answers_replace_the_first_ones(written):
    for model in (MODEL, FIXTURES / "0.3/further.tiercnn"):
        written("predict", model, "rows.csv", "-o", "out.csv")
    assert "predicted_label" in pd.read_csv("out.csv")


def test_work_that_is_saved_during_the_run_is_kept(tiercnn, monkeypatch):
    def meanwhile(*given):
        EDITS["an added column"](Path("out.csv"))
        return answered(*given)

    tiercnn(*(command := [*COMMANDS["predict"], "-o", "out.csv"]))
    answered = Predictions.answered
    monkeypatch.setattr(Predictions, "answered", meanwhile)
    tiercnn(*command, status=2)
    assert "checked" in pd.read_csv("out.csv")


def test_vectors_replace_no_ones_table(tiercnn, written):
    for output, table in [("v.parquet", "v.parquet"), ("v.npy", "v.npy.csv")]:
        for _ in range(2):
            written(*(command := ["embed", MODEL, "rows.csv", "--keep", "id", "-o", output]))
        mine = pd.read_csv("rows.csv")
        mine.to_parquet(table) if table == output else mine.to_csv(table)
        before = Path(output).read_bytes(), Path(table).read_bytes()
        tiercnn(*command, "--normalize", status=2)
        assert (Path(output).read_bytes(), Path(table).read_bytes()) == before


@pytest.mark.parametrize(
    "command",
    [
        ["train", "rows.csv", "--config", "small.toml", "-o"],
        ["export", MODEL, "--format", "int8", "-o"],
        ["evaluate", MODEL, "rows.csv", "--report"],
        ["explain", MODEL, "ripe", "--html"],
    ],
    ids=lambda command: command[0],
)
def test_a_model_or_a_page_replaces_its_own_kind_and_no_table(tiercnn, command):
    shutil.copy("rows.csv", "labels.csv")
    assert "holds data" in tiercnn(*command, "labels.csv", status=2).err
    assert Path("labels.csv").read_bytes() == Path("rows.csv").read_bytes()
    for output in ["out", "out", "out.json", "out.json"]:
        tiercnn(*command, output)


def test_the_model_that_is_trained_further_is_kept(tiercnn):
    Path("link").symlink_to(shutil.copy(MODEL, "m"))
    for output in ("m", "link"):
        command = "train", "rows.csv", "--from", "m", "-o", output, "--epochs", 1
        assert "--overwrite" in tiercnn(*command, status=2).err
    assert Path("m").read_bytes() == MODEL.read_bytes()
    tiercnn(*command, "--overwrite")
    assert Path("m").read_bytes() != MODEL.read_bytes()
