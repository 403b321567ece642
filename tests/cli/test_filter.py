import bz2
import csv
import datetime
import errno
import gzip
import io
import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, ROOT, TIERCNN, fruit, mixed_fruit, wait_for, write_csv

from tiercnn import load
from tiercnn.filtering.copying import copy_kept
from tiercnn.filtering.rule import Rule
from tiercnn.readers import Layout, open_records
from tiercnn.readers.sources.streams import zstd

MODEL, SCORER = FIXTURES / "v1-two-tiers.tiercnn", FIXTURES / "v1-regression.tiercnn"
TEXTS = fruit(60, seed=5)[0]
IS_PEAR = [label == "pear" for label in load(MODEL).predict(TEXTS)]
PACKINGS = {".gz": gzip, ".zst": zstd, ".bz2": bz2, ".xz": lzma}


def lines_of(texts, first=0):
    """As no JSON library would write them again."""
    form = '{ "id":%d.50, "meta": {"é": "\\u00e9\\/"},"text" :%s }\r\n'
    return [(form % (first + row, json.dumps(text))).encode() for row, text in enumerate(texts)]


def pears(items):
    return [item for item, kept in zip(items, IS_PEAR, strict=True) if kept]


def outputs(folder):
    files = (x for x in Path(folder).rglob("*") if x.is_file())
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in files}


@pytest.fixture
def keep(tiercnn, tmp_path, monkeypatch):
    """Filters for pears, beside a folder of three shards."""
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    for number, name in enumerate(["a.jsonl.zst", "b.jsonl.gz", "deep/a.jsonl.zst"]):
        packed = PACKINGS[Path(name).suffix].compress(b"".join(lines_of(TEXTS, 100 * number)))
        Path("in", name).write_bytes(packed)
    rule = "--only", "pear", "--threads", 1
    return lambda *more, **status: tiercnn("filter", MODEL, *rule, *more, **status)


@pytest.mark.parametrize("packing", PACKINGS)
def test_json_lines_come_out_byte_for_byte(keep, packing):
    lines = lines_of(TEXTS)
    without_text = [b'{"id": 1}\n', b"\n", b'{"text": null}\n', b'{"text": " "}']
    halves = b"".join(lines[:30]), b"".join([*lines[30:], *without_text])
    Path(name := f"x.jsonl{packing}").write_bytes(b"".join(map(PACKINGS[packing].compress, halves)))
    printed = keep(name, "-o", f"kept.jsonl{packing}").out
    assert PACKINGS[packing].decompress(Path(f"kept.jsonl{packing}").read_bytes()) == b"".join(
        pears(lines)
    )
    assert f"Read 63 records in 1 file; 3 without text. Kept {sum(IS_PEAR)} " in printed
    assert 10 < sum(IS_PEAR) < 30


@pytest.mark.filterwarnings("ignore")
@given(
    st.lists(st.tuples(st.text('a,;"\r\n é\x85很😀'), st.booleans()), min_size=1, max_size=8),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([",", ";", "\t"]),
)
def test_a_table_keeps_its_cells_and_its_dialect(
    tmp_path_factory, rows, encoding, ending, delimiter
):
    def table(rows):
        writer = csv.writer(
            buffer := io.StringIO(),
            delimiter=delimiter,
            lineterminator=ending,
            quoting=csv.QUOTE_ALL,
        )
        writer.writerows([("id", "text"), *rows])
        return buffer.getvalue().encode(encoding, "replace")

    source = tmp_path_factory.getbasetemp() / "table.csv"
    cells = [(f"00{number}", f"=1+1 ripe\npear {text}") for number, (text, _) in enumerate(rows)]
    source.write_bytes(table(cells))
    with open_records(source, keeps_bytes=True) as stream:
        verdicts = ((x.number, kept) for x, (_, kept) in zip(stream, rows, strict=True))
        copy_kept(source, stream.table, verdicts, target := source.with_name("kept.csv"))
    assert target.read_bytes() == table(
        [x for x, (_, kept) in zip(cells, rows, strict=True) if kept]
    )


def test_parquet_keeps_its_types_and_text_is_found_inside_a_struct(keep):
    table = pa.table(
        {
            "n": pa.array(range(60), pa.int8()),
            "at": pa.array(range(60), pa.timestamp("ns", "Europe/Paris")),
            "day": [datetime.date(2020, 1, 1)] * 60,
            "source": ["Common Crawl"] * 60,
            "page": [{"url": "u", "body": text} for text in TEXTS],
        },
        metadata={"made by": "a test"},
    )
    pq.write_table(table, "x.parquet", row_group_size=7)
    assert "text from 'page.body'" in keep("x.parquet", "-o", "kept.parquet.gzip").err
    assert pq.read_table("kept.parquet.gzip").equals(table.filter(IS_PEAR), check_metadata=True)


def test_a_path_picks_a_nested_text_for_filter_and_predict(tiercnn, keep):
    records = [{"text": "Crisp red cider.", "turns": [{"say": "x"}, {"say": x}]} for x in TEXTS]
    lines = [json.dumps(record) + "\n" for record in records]
    Path("chat.jsonl").write_text("".join(lines))
    keep("chat.jsonl", "--text", "turns[-1].say", "-o", "kept.jsonl")
    assert Path("kept.jsonl").read_text() == "".join(pears(lines))
    tiercnn("predict", MODEL, "chat.jsonl", "--text", "turns[-1].say", "-o", "p.jsonl")
    written = list(map(json.loads, Path("p.jsonl").read_text().splitlines()))
    assert [x["predicted_label"] == "pear" for x in written] == IS_PEAR
    assert list(written[0]) == ["text", "turns", "predicted_label", "predicted_probability"]
    assert (
        "no column 'turns[5].say'"
        in keep("chat.jsonl", "--text", "turns[5].say", "-o", "k.jsonl", status=2).err
    )


def test_folders_patterns_and_processes_give_the_same_files(tiercnn, keep):
    Path("in/README.md").write_text("About these files.")
    assert "left out 1 other file" in keep("in", "-o", "one").err
    assert sorted(outputs("one")) == ["a.jsonl.zst", "b.jsonl.gz", "deep/a.jsonl.zst"]
    assert zstd.decompress(outputs("one")["deep/a.jsonl.zst"]) == b"".join(
        pears(lines_of(TEXTS, 200))
    )
    keep("in/**/*.jsonl.*", "-o", "two", "--threads", 2)
    keep("in/deep", "in/b.jsonl.gz", "in/a.jsonl.zst", "in/a.jsonl.zst", "-o", "three")
    assert outputs("one") == outputs("two") == outputs("three")
    for data in (["in"], ["in/**/*.jsonl.*"], ["in/*.zst", "in/b.jsonl.gz", "in/deep"]):
        lines = tiercnn("predict", MODEL, *data).out.splitlines()
        assert [json.loads(line)["label"] == "pear" for line in lines] == IS_PEAR * 3


def test_a_folder_is_documents_or_shards_by_what_it_mostly_holds(tiercnn, keep):
    for name in ("mail", "spark"):
        Path(name).mkdir()
    for number, text in enumerate(TEXTS[:3]):
        Path(f"mail/{number}.eml").write_text(text)
        Path(f"spark/{number + 1}.json").write_bytes(b"".join(lines_of(TEXTS)))
    write_csv(Path("mail/index.csv"), ["text"], TEXTS)
    Path("spark/0.jsonl").touch()
    Path("spark/info.json").write_text('{"description": "What these files hold."}')
    assert len(tiercnn("predict", MODEL, "mail").out.splitlines()) == 3
    tiercnn("predict", MODEL, "spark", "-o", "p.csv")
    header, *rows = Path("p.csv").read_text().splitlines()
    assert (header.split(",")[:3], len(rows)) == (["id", "meta", "text"], 180)


def test_a_lone_record_and_a_remembered_column_are_read_as_they_are(tmp_path):
    record = {
        "sku": "A-1",
        "meta": {"title": "A long title"},
        "turns": [{"say": "a"}, {"say": "b"}],
    }
    (path := tmp_path / "one.jsonl").write_text(json.dumps(record))
    for remembered, text in [("sku", "A-1"), ("turns[-1].say", "b")]:
        with open_records(path, remembered=Layout((remembered,))) as stream:
            assert [x.text for x in stream] == [text]


def test_thresholds_keep_what_predict_and_the_summary_say(tiercnn, keep):
    lines = tiercnn("predict", MODEL, "in/b.jsonl.gz", "--probability-of", "Pear").out.splitlines()
    probabilities = [json.loads(line)["probabilities"]["pear"] for line in lines]
    assert (
        probabilities
        == load(MODEL).predict_proba(TEXTS)[:, load(MODEL).labels.index("pear")].tolist()
    )
    tiercnn("predict", MODEL, "in/b.jsonl.gz", "--probability-of", "pear", "-o", "p.parquet")
    assert pq.read_table("p.parquet")["predicted_probability_of_pear"].to_pylist() == probabilities
    for model, rule, values in [
        (MODEL, ["--only", "pear", "--min-probability"], probabilities),
        (SCORER, ["--min-score"], load(SCORER).predict(TEXTS)),
    ]:
        run = ["filter", model, "in/b.jsonl.gz", "-o", "kept.jsonl", *rule]
        for row in tiercnn(*run, 0.5).out.splitlines()[3::2]:
            least, count, _ = row.split()
            tiercnn(*run, least)
            expected = [
                x
                for x, value in zip(lines_of(TEXTS, 100), values, strict=True)
                if value >= float(least)
            ]
            assert Path("kept.jsonl").read_bytes() == b"".join(expected)
            assert len(expected) == int(count)
        assert len(expected) > 30


def test_any_of_several_labels_will_do(tiercnn, keep):
    model, texts = FIXTURES / "v1-multi-label.tiercnn", mixed_fruit(60)[0]
    Path("x.txt").write_text("".join(f"{text}\n" for text in texts))
    tiercnn("filter", model, "x.txt", "--only", 0, "--only", 30, "-o", "kept.txt")
    expected = [
        x for x, y in zip(texts, load(model).predict(texts), strict=True) if {0, 30} & set(y)
    ]
    assert Path("kept.txt").read_text().splitlines() == expected != []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda packed: packed[:-9],
        lambda packed: b"",
        lambda packed: b"Access denied",
        lambda packed: zstd.compress(zstd.decompress(packed) * 20 + b'{"text": "cut'),
        lambda packed: zstd.compress(zstd.decompress(packed) + b'{"text": "a"} {"text": "b"}'),
    ],
    ids=["cut off", "no bytes", "not data", "a late bad line", "two on a line"],
)
def test_a_damaged_shard_is_named_and_the_others_are_resumed_after(keep, spoil):
    whole, shard = keep("in", "-o", "whole").out, Path("in/a.jsonl.zst")
    shard.write_bytes(spoil(packed := shard.read_bytes()))
    printed = keep("in", "-o", "out", status=2)
    assert "1 file failed, and gave no output: 'a.jsonl.zst'" in printed.err
    assert "Read 120 records in 2 files" in printed.out
    assert sorted(outputs("out")) == ["b.jsonl.gz", "deep/a.jsonl.zst"]
    shard.write_bytes(packed)
    before = Path("out/b.jsonl.gz").stat()
    printed = keep("in", "-o", "out", "--resume")
    assert "Skipping 2 finished files" in printed.err
    assert Path("out/b.jsonl.gz").stat().st_mtime_ns == before.st_mtime_ns
    assert (outputs("out"), printed.out) == (outputs("whole"), whole.replace("whole", "out"))


def test_resuming_refuses_another_job_and_redoes_what_changed(tiercnn, keep):
    keep("in", "-o", "out")
    before, again = outputs("out"), ["in", "-o", "out", "--resume"]
    for more in (["--only", "apple"], ["--min-probability", 0.9], ["--text", "meta"]):
        assert "another rule" in keep(*again, *more, status=2).err
    assert "another model" in tiercnn("filter", SCORER, *again, "--min-score", 1, status=2).err
    assert "another input folder" in keep("in/deep", *again[1:], status=2).err
    assert "3 files failed" in keep("in", "-o", "out", "--text", "boddy", status=2).err
    assert "Skipping 3" in keep(*again).err
    assert "--resume would skip 3" in keep("in", "-o", "out").err
    assert outputs("out") == before
    Path("out/a.jsonl.zst").unlink()
    Path("in/b.jsonl.gz").write_bytes(gzip.compress(b"".join(lines_of(TEXTS[:3]))))
    with Path(".out.tiercnn-filter/journal.jsonl").open("a") as journal:
        journal.write('{"name": "deep/a.js')
    assert "Read 123 records in 3 files" in keep(*again).out
    assert outputs("out")["a.jsonl.zst"] == before["a.jsonl.zst"]


def test_a_stored_journal_is_resumed(keep):
    Path("x.jsonl").write_bytes(content := b"".join(lines_of(TEXTS)))
    os.utime("x.jsonl", ns=(0, 0))
    Path("out").mkdir()
    Path("out/x.jsonl").write_bytes(content)
    shutil.copy(FIXTURES / "v1-filter-journal.jsonl", "out/.tiercnn-filter")
    printed = keep("x.jsonl", "-o", "out", "--min-probability", 0, "--resume")
    assert "Skipping 1 finished file" in printed.err
    assert "Kept 60 (100.0%)" in printed.out


def test_mistakes_are_refused_and_touch_nothing(tiercnn, keep):
    Path("link").symlink_to("in")
    Path("array.json").write_text(json.dumps([{"text": text} for text in TEXTS]))
    Path("held").mkdir()
    before = outputs("in")
    with FileLock(".held.tiercnn-filter/tiercnn.lock"):
        for arguments, cause in [
            (["in", "-o", "in"], "among the input"),
            (["in", "-o", "link/kept"], "among the input"),
            (["**/*.zst", "-o", "out"], "among the input"),
            (["in/*.zst", "-o", "link"], "also an input"),
            (["in/b.jsonl.gz", "-o", "link/b.jsonl.gz"], "also an input"),
            (["in/b.jsonl.gz", "-o", "kept.csv"], "name the output .jsonl"),
            (["in/*.csv", "-o", "out"], "no data file"),
            (["-", "-o", "out"], "standard input"),
            (["array.json", "-o", "kept.json"], "Convert it"),
            (["in", "-o", "out", "--only", "kiwi"], "no label 'kiwi'"),
            (["in", "-o", "out", "--min-score", 1], "no score"),
            (["in", "-o", "held"], "Another run"),
        ]:
            assert cause in keep(*arguments, status=2).err
    assert "--min-score" in tiercnn("filter", SCORER, "in", "-o", "out", status=2).err
    assert (
        "finite" in tiercnn("filter", SCORER, "in", "-o", "out", "--min-score", "nan", status=2).err
    )
    assert (
        "also an input"
        in tiercnn(
            "predict",
            MODEL,
            "*.json",
            "in",
            "-o",
            shutil.copy("array.json", "in/p.jsonl"),
            status=2,
        ).err
    )
    Path("in/p.jsonl").unlink()
    assert outputs("in") == before
    assert not Path("out").exists()


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_no_half_output(keep, stop):
    for name in ("c", "d"):
        Path(f"in/{name}.jsonl").write_bytes(b"".join(lines_of(TEXTS)) * 1500)
    command = [*TIERCNN, "filter", MODEL, "in", "-o", "out", "--only", "pear", "--threads", "2"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: list(Path("out").glob(".[cd].*.partial")), process)
        workers = process.children()
        process.send_signal(signal.Signals[stop])
        said = process.communicate(timeout=60)[1]  # which waits for the workers' ends of the pipe
    assert len(workers) >= 2
    assert "Traceback" not in said
    assert stop == "SIGKILL" or ("--resume" in said and not list(Path("out").glob(".*.partial")))
    assert not Path("out/c.jsonl").exists()
    for name in ("c", "d"):
        Path(f"in/{name}.jsonl").unlink()
    keep("in", "-o", "out", "--resume")
    assert sorted(outputs("out")) == sorted(outputs("in"))


@pytest.mark.parametrize("command", ["evaluate", "check", "filter"])
def test_memory_does_not_follow_the_amount_of_text(tiercnn, tmp_path, command, monkeypatch):
    monkeypatch.setattr("tiercnn.api.check._coverage", lambda _: None)
    texts = [text + " " * 30_000 + "." for text in TEXTS]
    arguments = {
        "evaluate": [MODEL],
        "check": [],
        "filter": [MODEL, "--only", "pear", "-o", tmp_path / "k.csv"],
    }

    def peak(copies):
        data = write_csv(
            tmp_path / "x.csv", ["text", "label"], texts * copies, ["pear"] * 60 * copies
        )
        tracemalloc.start()
        try:
            tiercnn(command, *arguments[command], data)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(18) - peak(6) < 5e6  # of 22 MB more


def test_the_datatrove_step_keeps_what_filter_does(tiercnn, keep):
    tiercnn("filter", SCORER, "in", "-o", "ours", "--min-score", 2.5)
    Path("in/b.jsonl.gz").unlink()
    example = [sys.executable, ROOT / "examples/datatrove_step.py", SCORER, "in", "theirs"]
    for least in ("-99", "2.5"):  # the second run must replace all that the first kept
        subprocess.run([*example, least], check=True, capture_output=True, timeout=200)
    theirs = [
        json.loads(x)
        for file in Path("theirs").glob("*.gz")
        for x in gzip.decompress(file.read_bytes()).splitlines()
    ]
    ours = [
        json.loads(x)
        for file in Path("ours").rglob("*.zst")
        for x in zstd.decompress(file.read_bytes()).splitlines()
    ]
    assert sorted(x["id"] for x in theirs) == sorted(x["id"] for x in ours) != []
    assert min(x["metadata"]["score"] for x in theirs) >= 2.5


@pytest.mark.parametrize("change", ["appended to", "replaced"])
@pytest.mark.parametrize("name", ["log.jsonl", "log.csv", "log.txt", "log.jsonl.gz"])
def test_a_file_that_changes_meanwhile_gives_only_judged_records(keep, monkeypatch, name, change):
    def content(texts, header=b""):
        lines = lines_of(texts) if "jsonl" in name else [f"{x}\n".encode() for x in texts]
        whole = header * name.endswith("csv") + b"".join(lines)
        return gzip.compress(whole) if name.endswith("gz") else whole

    def judge_while_it_changes(*given):
        with Path(name).open("ab" if change == "appended to" else "wb") as file:
            file.write(content(["Crisp red cider, unjudged"] * 99))
        return judge(*given)

    judge = Rule.judge
    Path(name).write_bytes(content([*TEXTS, "Ripe and juicy."], b"text\n"))
    keep(name, "-o", f"before-{name}")
    monkeypatch.setattr(Rule, "judge", judge_while_it_changes)
    assert f"Kept {sum(IS_PEAR) + 1} " in keep(name, "-o", f"kept-{name}").out
    assert Path(f"kept-{name}").read_bytes() == Path(f"before-{name}").read_bytes()


@pytest.mark.parametrize("rule", [[], ["--only", "apple"]], ids=["the same rule", "another"])
def test_a_rerun_that_runs_out_of_room_leaves_the_earlier_shards(keep, monkeypatch, rule):
    def full_for_one(path, *more):
        if path.name == "b.jsonl.gz":
            patch.setattr(os, "fsync", full)
        try:
            copy_kept(path, *more)
        finally:
            patch.setattr(os, "fsync", fsync)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    keep("in", "-o", "out")
    keep("in", "-o", "expected", *rule)
    before, fsync = outputs("out"), os.fsync
    with monkeypatch.context() as patch:
        patch.setattr("tiercnn.filtering.shard.copy_kept", full_for_one)
        assert "No space left" in keep("in", "-o", "out", *rule, status=2).err
    assert outputs("out") == before
    skipped = 2 if rule else 3
    assert f"Skipping {skipped}" in keep("in", "-o", "out", *rule, "--resume").err
    assert outputs("out") == outputs("expected")
    assert os.listdir(".out.tiercnn-filter") == ["journal.jsonl"]  # noqa: PTH208


def test_shards_of_two_rules_never_mix(keep):
    keep("in", "-o", "out")
    before, other = outputs("out"), ["in/*.jsonl.*", "-o", "out", "--only", "apple"]
    assert "'deep/a.jsonl.zst', from another model or rule" in keep(*other, status=2).err
    assert outputs("out") == before
    assert "earlier run of this rule" in keep("in/*.jsonl.*", "-o", "out").err
    assert outputs("out") == before
    shutil.copytree("out", "copy")
    assert "perhaps from another rule" in keep(*other, "-o", "copy", status=2).err
    Path("out/notes.txt").write_text("mine")
    keep(*other, "--overwrite")
    assert sorted(outputs("out")) == ["a.jsonl.zst", "b.jsonl.gz", "notes.txt"]
    assert outputs("out")["a.jsonl.zst"] != before["a.jsonl.zst"]


def test_a_shard_that_was_worked_on_is_not_replaced(keep):
    keep("in", "-o", "out")
    Path("out/b.jsonl.gz").write_bytes(mine := gzip.compress(b'{"text": "a", "label": "b"}\n'))
    for more in ([], ["--resume"], ["--only", "apple"]):
        assert "b.jsonl.gz was changed" in keep("in", "-o", "out", *more, status=2).err
    assert Path("out/b.jsonl.gz").read_bytes() == mine
    keep("in", "-o", "out", "--overwrite")


def test_datatrove_reads_a_filtered_folder(keep):
    from datatrove.pipeline.readers import ParquetReader

    Path("tables").mkdir()
    pq.write_table(pa.table({"text": TEXTS}), "tables/a.parquet")
    keep("tables", "-o", "out")
    assert [document.text for document in ParquetReader("out").run()] == pears(TEXTS)
