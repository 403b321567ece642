"""The examples of other runtimes, each against the library on 2,000 real texts.

`.ci/run` runs node and DuckDB, and `.ci/clients` all of them. With `-s`, each prints its speed.
"""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import ROOT

from tiercnn import TextClassifier, export, load, read


@pytest.fixture(scope="module")
def texts(data_dir):
    return read(sorted((data_dir / "amazon").glob("test*")))[0][:2000]


@pytest.fixture(scope="module")
def model(data_dir, english_vectors, tmp_path_factory):
    """A small file with two tiers."""
    texts, labels = read(sorted((data_dir / "amazon").glob("train*")))
    fitted = TextClassifier(tiers=2, epochs=2).fit(texts[:4000], labels[:4000])
    return export(fitted, tmp_path_factory.mktemp("clients") / "small.tiercnn")


@pytest.fixture(scope="module")
def node_folder(model, npm):
    folder = shutil.copytree(ROOT / "examples/node", model.with_name("node"))
    subprocess.run([npm, "install", "--no-audit", "--ignore-scripts"], cwd=folder, check=True)
    export(model, folder / "model", "onnx")
    return folder


def assert_agrees(model, texts, answer):
    """`answer()` gives the label of each text, and its probability."""
    began, found = time.perf_counter(), answer()
    print(f"{len(texts) / (time.perf_counter() - began):,.0f} texts a second")
    labels, probabilities = map(np.array, zip(*found, strict=True))
    expected = load(model).predict_proba(texts).max(axis=1)
    assert_allclose(probabilities, expected, atol=0.005)
    assert np.all((labels == load(model).predict(texts)) | (expected < 0.505))


def test_node(model, texts, node_folder):
    def answer():
        lines = "".join(json.dumps(text) + "\n" for text in texts)
        command = ["node", "classify.mjs", "model"]
        printed = subprocess.check_output(command, cwd=node_folder, input=lines, text=True)
        return [
            (x["label"], max(x["probabilities"])) for x in map(json.loads, printed.splitlines())
        ]

    assert_agrees(model, texts, answer)


def test_duckdb(model, texts):
    connection = runpy.run_path(ROOT / "examples/duckdb_function.py")["connect"](model)
    connection.register("reviews", pa.table({"text": texts}))
    assert connection.sql("SELECT classify(NULL::VARCHAR)").fetchall() == [(None,)]
    assert_agrees(
        model, texts, connection.sql("SELECT unnest(classify(text)) FROM reviews").fetchall
    )


others = pytest.mark.skipif(not os.environ.get("TIERCNN_CLIENTS"), reason=".ci/clients runs it")


@others
def test_the_page(model, texts, node_folder, page):
    handler = partial(SimpleHTTPRequestHandler, directory=node_folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.fill("#text", "Wonderful. I love it!")
        page.wait_for_selector("#answer:has-text('positive')")
        script = """async (texts) => {
            const found = [];
            for (const text of texts) found.push(await classify(text));
            return found.map((x) => [x.label, Math.max(...x.probabilities)]);
        }"""
        assert_agrees(model, texts, lambda: page.evaluate(script, texts))
        server.shutdown()


@others
def test_spark(model, texts, monkeypatch):
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    job = runpy.run_path(ROOT / "examples/spark_job.py")
    with job["local_session"]() as session:
        table = job["classified"](session.createDataFrame(pa.table({"text": texts})), model)
        assert table.collect()[0].text == texts[0]
        assert_agrees(model, texts, lambda: [row[1:] for row in table.collect()])


@others
def test_mlflow(english_vectors, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    page, names = (ROOT / "docs/deployment.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"(?s)```python\n(import mlflow.*?)```", page)[1], names)
    texts = read("examples/tickets-test.csv")[0]
    assert_allclose(*(names[x].predict_proba(texts) for x in ("reloaded", "classifier")))


def test_node_reads_unknown_words_with_a_vocabulary_of_words(node_folder, model_path, tmp_path):
    text, folder = "A ripe quince. Orchards are green.", export(model_path, tmp_path / "a", "onnx")
    command = ["node", "classify.mjs", folder]
    printed = subprocess.check_output(command, cwd=node_folder, input=json.dumps(text), text=True)
    expected = load(model_path).predict_proba([text])[0]
    assert_allclose(json.loads(printed)["probabilities"], expected, atol=0.005)
