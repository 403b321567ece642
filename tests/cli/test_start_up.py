import json
import os
import shutil
import subprocess
from pathlib import Path

from support import FIXTURES, ROOT, TIERCNN, python

import tiercnn
from tiercnn.ops.instructions import supported


def test_help_imports_no_array_library():
    code = (
        "import sys; from tiercnn.cli.main import run; run(['--help']);"
        "print([name for name in ('numba', 'numpy', 'sklearn') if name in sys.modules])"
    )
    assert python(code).splitlines()[-1] == "[]"


NOTICE = "Compiling for this processor. That takes a few seconds, once for each kind of work.\n"
MODEL = FIXTURES / "v1-two-tiers.tiercnn"


def install(folder, home):
    """A copy of the package that has compiled nothing, and a function that runs its command."""
    package = folder / "tiercnn"
    if not package.exists():
        shutil.copytree(Path(tiercnn.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    places = {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONPATH": folder}
    environment = os.environ | {name: str(path) for name, path in places.items()}
    environment.pop("NUMBA_CACHE_DIR", None)

    def command(*arguments, **variables):
        options = {"input": "A ripe and juicy one.\n", "capture_output": True, "text": True}
        return subprocess.run([*TIERCNN, *arguments], env=environment | variables, **options)

    return command


def test_it_predicts_where_no_cache_can_be_written(tmp_path):
    command = install(tmp_path / "install", tmp_path / "home")
    # A file where each cache folder would go stops even root, whom permissions do not.
    for blocked in ("home", "install/tiercnn/ops/__pycache__"):
        (tmp_path / blocked).touch()
    done = command("predict", MODEL)
    assert (done.returncode, done.stderr) == (0, NOTICE)
    assert json.loads(done.stdout)["label"] == "pear"
    assert not list(tmp_path.rglob("tiercnn-kernels"))
    refused = command("compile")
    assert refused.returncode == 2
    assert "No cache folder can be written" in refused.stderr


def test_an_image_that_was_compiled_once_starts_without_numba_on_any_processor(tmp_path):
    assert install(tmp_path / "built", tmp_path / "builder")("compile").returncode == 0
    # As an image does, the copy has another place, user and dates.
    shutil.copytree(tmp_path / "built", tmp_path / "image", copy_function=shutil.copyfile)
    (tmp_path / "image/numba.py").write_text("raise SystemExit('numba was imported')")
    command = install(tmp_path / "image", tmp_path / "user")
    for each in supported():
        done = command("predict", MODEL, TIERCNN_INSTRUCTIONS=each.name)
        assert (done.returncode, done.stderr) == (0, "")
        assert json.loads(done.stdout)["label"] == "pear"
    small = "--vectors", "random", "--epochs", "1", "-o", tmp_path / "model"
    trained = command("train", ROOT / "examples/tickets.csv", *small)
    assert trained.returncode == 0, trained.stderr
    assert not (tmp_path / "user").exists()
