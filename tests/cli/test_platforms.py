"""What differs on Windows, imitated here, and a disk that is full."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, TIERCNN, fruit, write_csv, write_small_config

MODEL = FIXTURES / "v1-two-tiers.tiercnn"


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_small_config(tmp_path / "small.toml", epochs=1)
    for seed in range(2):
        write_csv(tmp_path / f"part-{seed}.csv", ["text", "label"], *fruit(30, seed))
        write_csv(tmp_path / f"other-{seed}.csv", ["text", "label"], *fruit(30, seed + 2))


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("train part-*.csv -o m --config small.toml --valid other-*.csv", "60 rows for valid"),
        ("check part-*.csv", "60 usable"),
        ("pretrain part-?.csv -o m --config small.toml", "Saved"),
        ("audit part-*.csv -o a.csv --config small.toml", "60 rows"),
        ("evaluate MODEL part-*.csv", "on 60 rows"),
        ("predict MODEL part-*.csv -o p.csv", "60 rows"),
        ("embed MODEL part-*.csv -o v.npy", "60 vectors"),
        ("explain MODEL --data part-*.csv", '"row": 60'),
        ("filter MODEL part-*.csv -o kept --only pear --threads 1", "Read 60"),
    ],
)
def test_patterns_need_no_shell(tiercnn, command, said):
    printed = tiercnn(*(MODEL if word == "MODEL" else word for word in command.split()))
    assert said in printed.out + printed.err


@pytest.mark.parametrize(("system", "status"), [("Windows", 0), ("Linux", 2)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(tiercnn, monkeypatch, system, status):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr(sys, "stdout", Closed())
    said = tiercnn("predict", MODEL, "part-0.csv", status=status).err
    assert ("Invalid argument" in said) == bool(status)


@pytest.mark.parametrize(("system", "keys"), [("Windows", "Ctrl-Z"), ("Linux", "Ctrl-D")])
def test_the_end_of_typed_input_is_named(tiercnn, monkeypatch, system, keys):
    class Keyboard(io.TextIOWrapper):
        def isatty(self):
            return True

    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr(sys, "stdin", Keyboard(io.BytesIO(b"ripe\n")))
    assert keys in tiercnn("predict", MODEL).err


def test_gensim_is_never_given_a_path_that_is_not_ascii(tiercnn, monkeypatch):
    word2vec, given = pytest.importorskip("gensim.models").Word2Vec, []
    train = word2vec.train
    monkeypatch.setattr(word2vec, "train", lambda *x, **y: given.append(y) or train(*x, **y))
    Path("Wörter").mkdir()
    tiercnn("vectors", "train", "part-0.csv", "-o", "Wörter/w.vec", "--dimensions", 4)
    assert "corpus_file" not in given[0]
    assert "\nlunch " in Path("Wörter/w.vec").read_text()


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
@pytest.mark.parametrize(
    ("command", "folder"),
    [("train big.csv -o m --vectors random", "m.work"), ("check big.csv", "tmp")],
)
def test_a_failed_write_names_its_folder(tmp_path, command, folder):
    write_csv(tmp_path / "big.csv", ["text", "label"], *fruit(30_000))
    Path("tmp").mkdir()
    limited = ["sh", "-c", 'ulimit -f 1000 && exec "$@"', "sh", *TIERCNN, *command.split()]
    done = subprocess.run(
        limited, capture_output=True, text=True, env=os.environ | {"TMPDIR": "tmp"}
    )
    assert done.returncode == 2
    assert f"{folder}: File too large" in done.stderr
