import csv
import json
import os
import signal
import subprocess
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, TIERCNN, wait_for, write_csv

from tiercnn import load
from tiercnn.writers.record_files import write_records

MODEL = FIXTURES / "v1-two-tiers.tiercnn"
TEXTS = ["Juicy ripe. So green!", "", "   ", "crisp\ncider"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_csv(tmp_path / "in.csv", ["id", "text"], ["007", "-1", "=1+1", "@x"], TEXTS)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_one_record_for_each_input_in_order(tiercnn, data):
    printed = tiercnn("predict", MODEL, data, "--top-k", 2, "--min-probability", 0.8).out
    assert records(printed) == load(MODEL).classify(TEXTS, top_k=2, min_probability=0.8)


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_tables_keep_columns_and_defuse_formulas(tiercnn, data, suffix, delimiter):
    assert "2 cells" in tiercnn("predict", MODEL, data, "-o", f"out.{suffix}").err
    with data.with_name(f"out.{suffix}").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert list(rows[0]) == ["id", "text", "predicted_label", "predicted_probability"]
    assert [row["id"] for row in rows] == ["007", "-1", "'=1+1", "'@x"]
    assert [row["text"] for row in rows] == TEXTS
    assert [row["predicted_label"] for row in rows] == load(MODEL).predict(TEXTS)


def test_parquet_and_json_keep_types_and_earlier_predictions(tiercnn, data):
    columns = {"text": ["ripe", None], "n": pa.array([1, None], pa.int8()), "x": [np.nan, 0.5]}
    pq.write_table(pa.table(columns | {"predicted_label": ["a", "b"]}), "in.parquet")
    for name in ("out.parquet", "out.jsonl"):
        assert "'predicted_label_new'" in tiercnn("predict", MODEL, "in.parquet", "-o", name).err
    table = pq.read_table("out.parquet")
    assert table.schema.field("n").type == pa.int8()
    assert table["predicted_label"].to_pylist() == ["a", "b"]
    first, second = records(data.with_name("out.jsonl").read_text())
    assert (first["n"], first["x"], first["predicted_label_new"]) == (1, None, "pear")
    assert second["text"] is None


def test_a_column_whose_type_changes_late_loses_nothing(tiercnn, data):
    rows = [{"text": "ripe", "id": n, "size": n, "note": None} for n in range(5000)]
    rows.append({"text": "red", "id": "last", "size": 0.5, "note": ["a"]})
    data.with_name("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tiercnn("predict", MODEL, "in.jsonl", "-o", "out.parquet")
    found = pq.read_table("out.parquet", columns=["id", "size", "note"]).to_pylist()
    assert found[-2:] == [
        {"id": "4999", "size": 4999, "note": None},
        {"id": "last", "size": 0.5, "note": ["a"]},
    ]


@pytest.mark.parametrize(
    "values", [[date(2024, 1, 1), datetime(2024, 1, 2, 10, 30)], [2**60 + 1, 0.5]]
)
def test_parquet_never_narrows_a_value(tmp_path, values):
    rows = [{"x": value} for value in values]
    for batches in ([rows], [rows[:1], rows[1:]]):
        write_records(tmp_path / "out.parquet", ["x"], batches)
        assert pq.read_table(tmp_path / "out.parquet")["x"].to_pylist() == list(map(str, values))


def test_a_slow_writer_gets_each_answer_at_once():
    with subprocess.Popen([*TIERCNN, "predict", MODEL], text=True, **PIPES) as process:
        for text, label in [("Juicy, ripe. Still, green.", "pear"), ("crisp cider", "apple")]:
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["label"] == label
        assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 0


@pytest.mark.parametrize("command", [["predict", MODEL], ["explain", MODEL, "--data"]])
def test_a_closed_pipe_ends_quietly(tmp_path, command):
    (tmp_path / "many.txt").write_text("a ripe pear\n" * 50_000)
    with subprocess.Popen([*TIERCNN, *command, tmp_path / "many.txt"], **PIPES) as process:
        assert b"pear" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
@pytest.mark.parametrize(("name", "files_left"), [("SIGKILL", 1), ("SIGTERM", 0), ("SIGHUP", 0)])
def test_a_killed_run_leaves_no_partial_file_under_the_name(tmp_path, name, files_left):
    output = tmp_path / "out.csv"
    with subprocess.Popen([*TIERCNN, "predict", MODEL, "-o", output], **PIPES) as process:
        process.stdin.write(b"a ripe pear\n" * 20_000)
        process.stdin.flush()
        wait_for(lambda: any(x.stat().st_size > 1000 for x in tmp_path.iterdir()), process)
        process.send_signal(getattr(signal, name))
        process.wait(60)
    assert not output.exists()
    assert len(list(tmp_path.iterdir())) == files_left


def test_familiarity_finds_scipy_in_a_process_of_its_own():
    command = [*TIERCNN, "predict", FIXTURES / "v1-0.3.tiercnn", "--min-familiarity=0"]
    assert b'"familiarity"' in subprocess.check_output(command, input=b"ripe\n")


def test_on_a_terminal_text_stays_text(tiercnn, data, monkeypatch):
    write_csv(data, ["text"], ["[bold]<script>\x1b[2Jripe"])
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    printed = tiercnn("predict", MODEL, data).out
    assert "[bold]<script>\\x1b[2Jripe" in printed
    assert "%)" in printed


def test_embed_documents(tiercnn, data):
    expected = load(MODEL).embed(TEXTS)
    tiercnn("embed", MODEL, data, "-o", "v.npy")
    assert np.load("v.npy").dtype == np.float32
    assert_array_equal(np.load("v.npy"), expected)
    tiercnn("embed", MODEL, data, "-o", "v.parquet", "--keep", "id", "--normalize")
    table = pq.read_table("v.parquet")
    assert table.schema.field("vector").type == pa.list_(pa.float32(), expected.shape[1])
    assert table.select(["row", "id"]).to_pylist()[2] == {"row": 2, "id": "=1+1"}
    assert_allclose(
        table["vector"][0].as_py(), expected[0] / np.linalg.norm(expected[0]), atol=1e-6
    )


def test_embed_sentences_with_their_places(tiercnn, data):
    for name in ("v.parquet", "v.npy"):
        tiercnn("embed", MODEL, data, "-o", name, "--level", "sentence")
    rows = pq.read_table("v.parquet").to_pylist()
    sentences = [TEXTS[row["row"]][row["start"] : row["end"]] for row in rows]
    assert sentences == ["Juicy ripe.", "So green!", "crisp\ncider"]
    assert_array_equal(np.load("v.npy"), np.array([row["vector"] for row in rows], np.float32))
    assert data.with_name("v.npy.csv").read_text().split()[:2] == ["row,start,end", "0,0,11"]


def test_wrong_outputs_are_refused(tiercnn, data):
    assert ".parquet" in tiercnn("predict", MODEL, data, "-o", "out.txt", status=2).err
    assert ".npy" in tiercnn("embed", MODEL, data, "-o", "out.csv", status=2).err
    assert "'id'" in tiercnn("embed", MODEL, data, "-o", "v.npy", "--keep", "no", status=2).err
    assert list(data.parent.iterdir()) == [data]


def test_columns_are_kept_as_flags_find_them_and_a_repeated_name_loses_none(
    tiercnn, model_path, tmp_path
):
    cells = [["Ripe."], [7], ["A"], [2.5]]
    pq.write_table(pa.table(cells, ["text", "Ticket ID", "note", "note"]), tmp_path / "in.parquet")
    output = tmp_path / "out.parquet"
    tiercnn("predict", model_path, tmp_path / "in.parquet", "-o", output)
    assert list(pq.read_table(output).to_pydict().values())[:4] == cells
    tiercnn("embed", model_path, tmp_path / "in.parquet", "-o", output, "--keep", "ticket_id")
    assert pq.read_table(output)["Ticket ID"].to_pylist() == [7]


def test_a_parquet_column_with_no_value_is_of_strings(tiercnn, model_path, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "Ripe.", "note": null}\n')
    tiercnn("predict", model_path, tmp_path / "in.jsonl", "-o", tmp_path / "out.parquet")
    assert pq.read_schema(tmp_path / "out.parquet").field("note").type == pa.string()
