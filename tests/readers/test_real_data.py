import pytest

from tiercnn.readers import ReadOptions, read, read_labelled


@pytest.mark.parametrize(
    ("name", "rows", "classes", "a_label", "blank"),
    [
        ("amazon/train.csv.gz", 21_344, 2, "negative", 0),
        ("amazon/test.csv.gz", 5000, 2, "positive", 0),
        ("dbpedia/train.csv.gz", 21_237, 14, "Company", 0),
        ("dbpedia/test.csv.gz", 5000, 14, "Village", 0),
        ("banking77/train.csv.gz", 10_003, 77, "card_arrival", 0),
        ("banking77/test.csv.gz", 3080, 77, "card_arrival", 0),
        ("sentences/mr.txt.gz", 10_662, 2, "0", 0),
        ("sentences/subj.txt.gz", 10_000, 2, "0", 0),
        ("sentences/cr.txt.gz", 3775, 2, "0", 4),
        ("sentences/mpqa.txt.gz", 10_606, 2, "0", 3),
        ("sentences/trec.train.txt.gz", 5452, 6, "5", 0),
        ("sentences/trec.test.txt.gz", 500, 6, "5", 0),
        ("sst/dev.txt.gz", 1101, 5, "4", 0),
        ("waimai/all.csv.gz", 11_987, 2, "1", 0),
    ],
)
def test_real_files_need_no_options(data_dir, texts_of, name, rows, classes, a_label, blank):
    data = read_labelled([data_dir / name])
    assert (len(data.texts), len(set(data.labels)), data.blank_texts) == (rows, classes, blank)
    assert a_label in data.labels
    assert texts_of(data_dir / name, data.layout) == data.texts


def test_titles_join_their_texts(data_dir):
    reading = read_labelled([data_dir / "dbpedia/test.csv.gz"]).files[0]
    assert (reading.layout.text_columns, reading.layout.header_rows) == (
        ("column_2", "column_3"),
        0,
    )


def test_accents_of_a_cp1252_file(data_dir):
    assert any("clichés" in text for text in read(data_dir / "sentences/mr.txt.gz")[0])


@pytest.mark.parametrize(("split", "rows"), [("train", 43_410), ("dev", 5426), ("test", 5427)])
def test_several_labels_a_row(data_dir, split, rows):
    path = data_dir / f"goemotions/{split}.tsv.gz"
    data = read_labelled([path], ReadOptions(label_separator=","))
    names = (data_dir / "goemotions/labels.txt").read_text().split()
    assert (len(data.labels), data.multi_label) == (rows, True)
    assert {label for labels in data.labels for label in labels} == set(names)


def test_two_class_trees(data_dir):
    assert len(read(data_dir / "sst/test.txt.gz", format="sst2")[0]) == 1821
