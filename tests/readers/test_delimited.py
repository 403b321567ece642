import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pytest

from tiercnn.errors import TiercnnError
from tiercnn.readers import read, read_labelled
from tiercnn.readers.sources.streams import CHUNK_BYTES

TEXTS = [
    "The café was lovely, and the staff kind.",
    'He said "never again"; so do I',
    "Arrived late | still works",
    "Broke in two days – don't buy",
    "Good value for the price",
    "An awful smell",
]
LABELS = ["pos", "neg", "pos", "neg", "pos", "neg"]
ROWS = [list(row) for row in zip(TEXTS, LABELS, strict=True)]
EXPECTED = (TEXTS, LABELS)


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


CLEAN = table([["text", "label"], *ROWS])


def zipped(content, names=("inner.csv",)):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt", "a.json"])
@pytest.mark.parametrize("header", [[["text", "label"]], []])
def test_any_delimiter_whatever_the_extension(write, warned, delimiter, name, header):
    assert read(write(table(header + ROWS, delimiter=delimiter), name)) == EXPECTED
    assert not warned()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n"),
        "\n\n" + CLEAN.replace("pos\n", "pos\n,\n"),
        CLEAN.replace("\n", ",,\n"),
        "sep=,\n" + CLEAN,
        "sep=,\n" + table(ROWS),
        table([["text", "label"], *ROWS], quoting=csv.QUOTE_ALL),
        table([["text", "label"], *ROWS], quoting=csv.QUOTE_ALL, quotechar="'"),
        table([["text", "label"], *ROWS], doublequote=False, escapechar="\\", quoting=1),
        table([["label", "text"]] + [row[::-1] for row in ROWS], delimiter="~").replace("~", "; "),
    ],
)
def test_ways_of_saving_give_the_same_rows(write, content):
    assert read(write(content)) == EXPECTED


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_packing_is_told_from_content(write, pack):
    assert read(write(pack(CLEAN.encode()))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_certain_encodings_need_no_warning(write, warned, encoding):
    assert read(write(CLEAN, encoding=encoding)) == EXPECTED
    assert not warned()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_a_guessed_encoding_is_named(write, warned, encoding):
    assert read(write(CLEAN, encoding=encoding)) == EXPECTED
    assert f"read as {encoding}" in warned()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "这家餐厅的菜很好吃，送餐也很快，下次还会再来"),
        ("cp1251", "Очень хороший товар и быстрая доставка прямо до дома"),
        ("cp932", "とても美味しい料理でした。また行きたいと思います"),
    ],
)
def test_other_scripts_are_not_taken_for_cp1252(write, encoding, text):
    path = write("text,label\n" + f"{text},a\n{text[3:]},b\n" * 5, encoding=encoding)
    assert read(path)[0][0] == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("place", [CHUNK_BYTES + step for step in (-3, -2, -1, 0, 1, 500_000)])
def test_the_first_accent_may_fall_anywhere(write, warned, encoding, place):
    start = "text,label\n" + "some plain words,a\n" * (place // 19 - 2) + "we met at the"
    data = read_labelled([write(start.ljust(place - 3) + "café,b", encoding=encoding)])
    assert (data.texts[-1].split()[-1], data.layout.encoding) == ("café", encoding)
    assert ("cp1252" in warned()) == (encoding == "cp1252")


def test_a_stray_byte_in_utf8_is_an_error_that_names_its_line(write):
    path = write((CLEAN + "a café,pos\n" * 2000).encode() + b"na\xefve,pos\n")
    with pytest.raises(TiercnnError, match=r"line 2008: .* not utf-8.*encoding="):
        read(path)


def test_a_stated_encoding_is_held_to(write):
    with pytest.raises(TiercnnError, match=r"line 2.*encoding="):
        read(write(CLEAN, encoding="cp1252"), encoding="utf-8")


@pytest.mark.parametrize("title", ["Survey\n", "Survey,\n,\n", '"Survey, all shops"\nDraft\n\n'])
@pytest.mark.parametrize("body", [CLEAN, table(ROWS)], ids=["header", "none"])
def test_title_rows_are_skipped_and_counted(write, warned, title, body):
    assert read(write(title + body)) == EXPECTED
    assert "title row" in warned()


def test_tsv_keeps_an_unclosed_quote(write):
    texts = ["fine by me", '"not closed here', "third one", 'a screen of 12"']
    content = "text\tlabel\n" + "".join(f"{text}\t{n % 2}\n" for n, text in enumerate(texts))
    assert read(write(content))[0] == texts
    assert read(write(content.replace('12"', "12")))[0] == [*texts[:3], "a screen of 12"]


@pytest.mark.parametrize("between", [3, 700])
def test_tsv_with_both_an_unclosed_quote_and_quoted_cells_names_the_line(write, between):
    rows = ['"open\ta', *["plain words\tb"] * between, '"say ""hi"""\ta', '"one\ntwo"\tb']
    with pytest.raises(TiercnnError, match="line 2: a quoted cell"):
        read(write("\n".join(["text\tlabel", *rows])))


def test_a_quoted_cell_of_very_many_short_lines(write):
    assert read(write(table([["text", "label"], ["a\n" * 450_000, "x"]])))[0] == ["a\n" * 450_000]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_span_lines(write, delimiter):
    path = write(table([["text", "label"], ["one\ntwo", "a"], ["three", "b"]], delimiter=delimiter))
    assert read(path) == (["one\ntwo", "three"], ["a", "b"])


@pytest.mark.parametrize("rest", ["last,a\n", '"quoted, later",a\n', ""])
def test_csv_with_a_quote_never_closed_names_its_line(write, rest):
    with pytest.raises(TiercnnError, match=r"line 4.*never closed"):
        read(write('text,label\n"one\ntwo",a\n"open,b\n' + rest))


@pytest.mark.parametrize("before", [1, 3000])
@pytest.mark.parametrize("order", [1, -1])
def test_a_quote_that_swallows_rows_is_an_error_whose_advice_works(write, before, order):
    rows = [("label", "text"), *[("a", "fine")] * before, ("b", '"open'), ("a", "more")]
    rows += [("b", 'a screen of 12"')]
    path = write("".join(",".join(row[::order]) + "\n" for row in rows))
    with pytest.raises(TiercnnError, match=f'line {before + 2}: a stray quote.*quote="none"'):
        read(path)
    assert read(path, quote="none")[0] == [text for _, text in rows[1:]]


def test_bare_quotes_are_text_unless_other_cells_need_their_quotes(write, warned):
    bare = '"Great" they said,pos\n'
    assert read(write(f"text,label\nNo good,neg\n{bare}"))[0][-1] == '"Great" they said'
    assert not warned()
    with pytest.raises(TiercnnError, match="line 3: a quoted cell"):
        read(write(f'text,label\n"No, sorry",neg\n{bare}'))


@pytest.mark.parametrize("text", ["x" * 200_000, "word, " * 200_000], ids=["letters", "words"])
def test_a_very_long_cell_is_read_whole(write, text):
    assert read(write(table([["text", "label"], [text, "a"], *ROWS])))[0][0] == text


def test_a_late_row_with_too_many_cells_is_an_error(write):
    with pytest.raises(TiercnnError, match="line 3002 has 3 cells"):
        read(write("text,label\n" + "some words,a\n" * 3000 + "well, no,b\n"))


def test_a_row_with_too_few_cells_is_counted(write, warned):
    assert read_labelled([write(CLEAN + "cut short\n")]).unlabelled_rows == 1
    assert "fewer than 2 cells" in warned()


def test_a_repeated_header_is_not_a_class(write, warned):
    assert read(write(CLEAN.encode("utf-8-sig") * 2)) == (TEXTS * 2, LABELS * 2)
    assert "1 row repeating the header" in warned()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"text,label\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "a picture"),
        (bytes(range(256)) * 4, "not text"),
        (gzip.compress(CLEAN.encode())[:-20], "cut off"),
        (zipped(CLEAN, ["a.csv", "b.csv"]), "several files"),
        (b"<!DOCTYPE html>\n<html>Sign in, please</html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"The cat sat.\nThe dog ran.\nI went home.\nI came back.\n", "no labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_get_one_clear_error(write, content, cause):
    with pytest.raises(TiercnnError, match=f"data.csv.*{cause}"):
        read(write(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TiercnnError, match=r"gone\.csv does not exist"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize("spelling", ["tab", "\\t", "\t"])
def test_a_tab_can_be_spelled_out(write, spelling):
    assert read(write(table(ROWS, delimiter="\t")), delimiter=spelling) == EXPECTED


@pytest.mark.parametrize(
    "option", [{"format": "doc"}, {"delimiter": "::"}, {"encoding": "hex"}, {"label_separator": ""}]
)
def test_a_bad_option_is_named(write, option):
    with pytest.raises(TiercnnError, match=f"{next(iter(option))}="):
        read(write(CLEAN), **option)


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_lone_return_stays_inside_its_cell(write, delimiter):
    content = "text,label\nfine by me,a\nnot\rfor me,b\n".replace(",", delimiter)
    assert read(write(content))[0] == ["fine by me", "not\rfor me"]


def test_a_late_row_with_only_an_id_is_counted(write):
    data = read_labelled([write("id,text,label\n" + "1,some words,a\n" * 30_000 + "2,,\n,,\n")])
    assert (len(data.labels), data.unlabelled_rows) == (30_000, 1)


def test_the_head_may_end_inside_a_quoted_cell(write):
    texts = [f"Order {n}, again\nis late, still\nand lost, too" for n in range(9000)]
    assert (
        read(write(table([["text", "label"], *zip(texts, "ab" * 4500, strict=True)])))[0] == texts
    )


def test_the_only_accent_may_be_the_last_byte(write):
    assert read(write("label,text\na,it was\nb,such a cliché", encoding="cp1252"))[0][1][-1] == "é"


def test_the_ids_of_a_tiny_table_are_not_its_labels(write):
    with pytest.raises(TiercnnError, match="label="):
        read(path := write("".join(f"{n},Fine by me for day {n}\n" for n in range(6))))
    assert read(path, label=1)[1] == list("012345")
