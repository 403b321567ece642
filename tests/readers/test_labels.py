import pytest
from support import stored_layout

from tiercnn.errors import TiercnnError
from tiercnn.readers import ReadOptions, label_key, read, read_labelled


def labelled(*labels):
    return "text,label\n" + "".join(f'some text,"{label}"\n' for label in labels)


def cells(*labels):
    return labelled(*(label.replace('"', '""') for label in labels))


def test_words_for_nothing_are_ordinary_strings(write):
    assert read(write("text,label\nnull,NA\nnan,None\n")) == (["null", "nan"], ["NA", "None"])


def test_spellings_merge_under_the_commonest(write, warned):
    data = read_labelled([write(labelled("Positive", "positive", "positive ", "neg"))])
    assert data.labels == ["positive"] * 3 + ["neg"]
    assert data.merged_spellings == {"positive": ["Positive", "positive "]}
    assert "2 labels" in warned()


def test_label_key():
    assert label_key(" Very  GOOD") == label_key("very good")
    assert label_key("1.0") == label_key("1") != label_key("10")
    assert label_key("c++") != label_key("c")


def test_whole_numbers_lose_their_point_only_among_whole_numbers(write):
    assert read(write(labelled("1.0", "0.0")))[1] == ["1", "0"]
    assert read(write(labelled("1.0", "1.5")))[1] == ["1.0", "1.5"]


def test_odd_rows_are_counted(write, warned, texts_of):
    rows = ['"a", "label": 1.0', '"b", "label": null', 'null, "label": 2', '" ", "label": true']
    path = write("".join(f'{{"text": {row}}}\n' for row in rows))
    data = read_labelled([path])
    assert (data.texts, data.labels) == (["a", " "], ["1", "true"])
    assert (data.unlabelled_rows, data.null_texts, data.blank_texts) == (1, 1, 1)
    assert "skipped 1 row with no label (first at line 2)" in warned()
    assert texts_of(path) == ["a", "b", "", " "]


def test_a_separator_splits_labels_and_is_remembered(write):
    path = write(labelled("a| b", "b", "", "A|a"))
    data = read_labelled([path], ReadOptions(label_separator="|"))
    assert (data.labels, data.multi_label) == ([["a", "b"], ["b"], ["a"]], True)
    assert read_labelled([path], remembered=data.layout).labels == data.labels


def test_joined_labels_name_the_flag(write, warned):
    read(write(labelled("very good", "good", "very bad", "Food, Drink")))
    assert not warned()
    assert read(write(labelled("a;b", "a", "b")))[1][0] == "a;b"
    assert "label_separator=';'" in warned()


@pytest.mark.parametrize("separator", ["#", "/", "+", "||", " ", "&"])
def test_the_separator_that_a_warning_names_works(write, warned, separator):
    path = write(labelled("hot", "wet", f"hot{separator}wet"))
    read(path)
    assert f"label_separator={separator!r}" in warned()
    assert read(path, label_separator=separator)[1] == [["hot"], ["wet"], ["hot", "wet"]]


@pytest.mark.parametrize(
    ("one", "two"),
    [
        ("hot", '{"choices": ["hot", "wet"]}'),
        ("('hot',)", "('hot', 'wet')"),
        ("{'hot'}", "{'wet', 'hot'}"),
        ("{hot}", "{hot,wet}"),
        ("[hot]", "[hot, wet]"),
        ("['hot']", "['hot' 'wet']"),
        ('c("hot")', 'c("hot", "wet")'),
        ('{"hot": true, "wet": false}', '{"hot": true, "wet": true}'),
    ],
)
def test_lists_however_spelt(write, one, two):
    assert read(write(cells(one, two)))[1] == [["hot"], ["hot", "wet"]]


def test_brackets_alone_make_no_list(write):
    for labels in (["[urgent]", "[later]"], ["(0, 10]", "(10, 20]"]):
        assert read(write(labelled(*labels)))[1] == labels


@pytest.mark.parametrize("mark", ["\ufeff", "\u200b", "\u200e", "\u2060"])
@pytest.mark.parametrize("line", ["{}\t{}", "__label__{} {}", "{} {}"])
def test_an_invisible_character_changes_no_label(write, mark, line):
    rows = [("01"[n % 2], f"{word} it was") for n, word in enumerate(["Fine", "Poor", "Odd"] * 2)]
    content = "".join(mark * (n > 1) + line.format(*row) + "\n" for n, row in enumerate(rows))
    assert list(zip(*read(write(content, "data.txt"))[::-1], strict=True)) == rows


MARKED = (
    "id,body,hot,wet,rain_time\n1,It is muggy out,1,1,0\n2,A mild day,0,0,0\n3,So warm,1.0,0,0\n"
)


def test_columns_of_0_and_1_are_one_target(write, warned):
    path = write(MARKED + "4,Pouring down,0,1,1\n5,Nobody looked,,,\n")
    data = read_labelled([path])
    assert data.labels == [["hot", "wet"], [], ["hot"], ["wet", "rain_time"]]
    assert data.unlabelled_rows == 1
    assert read(path, label=["wet", 5])[1] == [["wet"], [], [], ["wet", "rain_time"]]
    later = write("wet,body,hot\nyes,Drizzle again,no\n", "later.csv")
    stored = {"text_columns": ["body"], "label_columns": ["hot", "wet", "rain_time"]}
    form = {
        "format": "csv",
        "delimiter": ",",
        "encoding": "utf-8",
        "quote": "double",
        "header_rows": 1,
    }
    assert data.layout.to_json() == stored | form
    assert read_labelled([later], remembered=stored_layout(stored)).labels == ["wet"]
    assert "lacks the label column 'rain_time'" in warned()


def test_label_columns_hold_marks_or_probabilities(write):
    path = write(MARKED + "4,Hard to say,0.25,0.75,0\n")
    assert read(path, label=["hot", "wet"])[1][-1] == {"hot": 0.25, "wet": 0.75}
    with pytest.raises(TiercnnError, match="line 3: 'id' holds '2'"):
        read(path, label=["id", "hot"])


def test_lists_are_multi_label_and_may_be_empty(write):
    path = write('{"text": "x", "tags": ["a", 2]}\n{"text": "y", "tags": []}\n')
    assert read(path)[1] == [["a", "2"], []]
    assert read(write(labelled("['a', 'b']", "[]", "[1 2]")))[1] == [["a", "b"], [], ["1", "2"]]


@pytest.mark.parametrize(
    ("name", "numbers", "expected"),
    [
        ("classes.txt", "12", ["ant", "bee"]),
        ("classes.txt", "02", ["ant", "cat"]),
        ("labels.txt", "12", ["bee", "cat"]),
    ],
)
def test_a_list_beside_the_file_names_the_classes(write, announced, name, numbers, expected):
    write("ant\r\nbee\r\ncat\r\n", name)
    assert read(write(labelled(*numbers)))[1] == expected
    assert name in announced()


def test_a_list_that_does_not_fit_is_ignored(write, warned):
    write("ant\nbee\n", "classes.txt")
    assert read(write(labelled(1, 7)))[1] == ["1", "7"]
    assert "do not cover" in warned()


def test_numbering_carries_to_files_that_lack_class_0_or_the_list(write):
    write("ant\nbee\ncat\n", "classes.txt")
    train, test = write(labelled(0, 1), "train.csv"), write(labelled(1, 2), "test.csv")
    moved = write(labelled(1, 2), "elsewhere/test.csv")
    layout = read_labelled([train]).layout
    for path in (test, moved):
        assert read_labelled([path], remembered=layout).labels == ["bee", "cat"]
        assert read([path, train])[1] == ["bee", "cat", "ant", "bee"]


def test_a_files_own_different_list_beats_the_remembered_one(write):
    write("ant\nbee\n", "classes.txt")
    write("yak\nzebu\n", "new/classes.txt")
    layout = read_labelled([write(labelled(1, 2))]).layout
    assert read_labelled([write(labelled(2), "new/a.csv")], remembered=layout).labels == ["zebu"]


@pytest.mark.parametrize("cells", [["<a><b>", "<b>"], ['c(""a"", ""b"")', "b"]])
def test_lists_of_stack_exchange_and_r(write, cells):
    assert read(write(labelled(*cells)))[1] == [["a", "b"], ["b"]]


def test_no_column_of_marks_is_dropped_unsaid(write, warned):
    body = "One for you,1,0,1\nTwo for me,0,1,0\n" * 2
    assert read(write("text,spam,rude,link\n" + body))[1][:2] == [["spam", "link"], ["rude"]]
    ticks = "text,hot,wet\nSo warm,x,\nMuggy out,x,x\nDry heat,x,\nPouring,,x\nIn sun,x,\n"
    assert read(write(ticks))[1][:2] == [["hot"], ["hot", "wet"]]
    read(write("text,label_a,label_b,late\n" + body))
    assert "rather than 'late'" in warned()
    with pytest.raises(TiercnnError, match="'spam', 'seen'"):
        read(write("text,spam,seen\n" + "One for you,1,True\nTwo for me,0,False\n" * 2))
