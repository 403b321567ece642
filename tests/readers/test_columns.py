import pytest
from support import stored_layout

from tiercnn.errors import TiercnnError
from tiercnn.readers import Layout, ReadOptions, read, read_labelled

CELLS = {
    "T": lambda n: f"This is the longer body of row {n} in the file",
    "H": lambda n: f"Heading {n}",
    "L": lambda n: ["good", "bad"][n % 2],
    "C": lambda n: "abc"[n % 3],
    "N": lambda n: str(n),
    "D": lambda n: f"2024-01-{n % 3 + 10}",
    "U": lambda n: f"https://example.org/a/very/long/address/that/outruns/the/text/{n}",
    "I": lambda n: f"x{n * 7919:06x}",
    "F": lambda n: f"0.{n * 37 + 11}",
    "E": lambda n: "",
}


def table(header, kinds, rows=12):
    lines = [",".join(CELLS[kind](n) for kind in kinds) for n in range(rows)]
    return "\n".join([header, *lines] if header else lines) + "\n"


@pytest.mark.parametrize(
    ("header", "kinds", "text"),
    [
        ("Text,LABEL", "TL", "T"),
        (" review ,category", "TL", "T"),
        ("sentiment,Tweet Text", "LT", "T"),
        (",text,label", "NTL", "T"),
        ("Unnamed: 0,review_id,date,url,reviewText,airline_sentiment", "NIDUTL", "T"),
        ("text,sentiment,sentiment_confidence", "TLF", "T"),
        ("text,label,label_text", "TLC", "T"),
        ("text,category,rating", "TLC", "T"),
        ("label,title,content", "LHT", "HT"),
        ("body,subject,category", "THL", "HT"),
        ("title,text,subject,label", "HTCL", "HT"),
        ("Class Index,Title,Description", "LHT", "HT"),
        ("headline,topic", "HL", "H"),
        ("id,Bemerkung,Urteil", "NTL", "T"),
        ("v1,v2", "LT", "T"),
        ("0,1", "TL", "T"),
        ("What did you think of it?,Category", "TL", "T"),
        (None, "LT", "T"),
        (None, "TL", "T"),
        (None, "LHT", "HT"),
        (None, "TLI", "T"),
        (None, "NDUTL", "T"),
    ],
)
def test_columns_are_found(write, header, kinds, text):
    texts, labels = read(write(table(header, kinds)))
    assert texts == ["\n\n".join(CELLS[kind](n) for kind in text) for n in range(12)]
    assert labels == ["good", "bad"] * 6


def test_the_choice_is_announced(write, announced):
    read(write(table("id,review,sentiment", "NTL")))
    assert "data.csv: csv; text from 'review', label from 'sentiment'" in announced()


@pytest.mark.parametrize(
    ("header", "kinds", "message"),
    [
        ("text,category,sentiment", "TLC", "'category', 'sentiment'.*label="),
        ("review,comment,label", "TTL", "'review', 'comment'.*text="),
        ("first,second,label", "TTL", "'first', 'second'.*text="),
        (None, "TLC", "'column_2', 'column_3'.*label="),
        ("id,text", "NT", "no column of labels.*label="),
        ("id,date,label", "NDL", "no column of text.*text="),
    ],
)
def test_doubt_is_an_error_that_lists_the_columns(write, header, kinds, message):
    with pytest.raises(TiercnnError, match=message):
        read(write(table(header, kinds)))


def test_a_nearly_empty_column_is_no_rival(write):
    spilled = "bad,Cut in two, and this is the far longer rest of a row that spilled over,\n"
    texts, labels = read(write(table("a,b,,", "LTEE", 20) + spilled))
    assert (texts[0], texts[-1], labels[-1]) == (CELLS["T"](0), "Cut in two", "bad")


@pytest.mark.parametrize("mark", "@~^")
def test_an_unusual_delimiter_is_named_and_then_remembered(write, texts_of, mark):
    texts = [f"Sales rose{' , again' * (n % 3)} in week {n} ." for n in range(9)]
    path = write("".join(f"{x}{mark}{CELLS['L'](n)}\n" for n, x in enumerate(texts)), "data.txt")
    with pytest.raises(TiercnnError, match="delimiter=") as refusal:
        read(path)
    data = read_labelled(
        [path], ReadOptions(delimiter=str(refusal.value).partition("delimiter=")[2][1:-1])
    )
    assert data.texts == texts_of(path, data.layout) == texts
    assert read_labelled([path], remembered=data.layout).labels == data.labels


def test_a_passed_over_label_column_is_named(write, warned):
    assert read(write(table("text,label,category", "TLC")))[1][:2] == ["good", "bad"]
    assert "rather than 'category'" in warned()


def test_flags_take_names_and_positions(write):
    path = write(table("a,b,1,d", "HTCL"))
    expected = f"{CELLS['T'](0)}\n\nHeading 0"
    assert read(path, text=["B", 1], label="4")[0][0] == expected
    assert read(path, text="b", label="1")[1][:3] == ["a", "b", "c"]  # the name wins
    with pytest.raises(TiercnnError, match=r"no column 'z'.*'a', 'b'"):
        read(path, text="z")
    with pytest.raises(TiercnnError, match="both text and label"):
        read(path, text=2, label=2)


def test_header_flags_settle_the_first_row(write):
    assert len(read(write(table(None, "TL")), header=True)[0]) == 11
    assert len(read(write(table("text,label", "TL")), header=False)[0]) == 13


def test_an_odd_first_label_does_not_make_a_header(write, warned):
    assert read(write("n/a,This row is data too\n1,Fine by me\n2,Not at all\n"))[1][0] == "n/a"
    assert "header=True" in warned()


def test_sorted_rows_and_late_titles(write):
    texts, labels = read(write("1,,Some words here\n" * 1500 + "2,A title,Other words\n"))
    assert (texts[0], texts[-1], labels[-1]) == ("Some words here", "A title\n\nOther words", "2")


def test_remembered_columns_come_first(write):
    path = write(table("text,note,label,verdict", "THCL"))
    data = read_labelled([path], remembered=Layout(("note",), "verdict"))
    assert (data.texts[0], data.labels[0]) == ("Heading 0", "good")
    assert read_labelled([path], remembered=Layout(("gone",), "too")).labels[0] == "a"


def test_remembered_positions_yield_to_another_order(write):
    layout = read_labelled([write(table(None, "LT"))]).layout
    assert read_labelled([write(table(None, "TL"))], remembered=layout).labels[0] == "good"


def test_several_files_of_different_formats(write):
    sink = []
    paths = [write("text,label\nfine,a\n"), write('{"label": "b", "body": "poor"}', "b.jsonl")]
    data = read_labelled(paths, texts=sink)
    assert (sink, data.labels) == (["fine", "poor"], ["a", "b"])
    assert data.texts is sink
    assert [(file.layout.format, len(file.codes)) for file in data.files] == [
        ("csv", 1),
        ("jsonl", 1),
    ]


def test_layout_survives_json():
    layout = Layout(("column_2",), "column_1", ",", {"1": "a"}, 2, "\t", True)
    assert stored_layout(layout.to_json()) == layout
    assert stored_layout({}) == Layout()


@pytest.mark.parametrize(
    "content",
    [[], {"text_columns": "a"}, {"class_names": {"1": 2}}, {"column_count": 10**12}, {"new": 1}],
)
def test_a_damaged_layout_is_refused(content):
    with pytest.raises(TiercnnError, match="layout"):
        stored_layout(content)
