import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import FIXTURES, python

import tiercnn


def test_help_imports_no_array_library():
    code = (
        "import sys; from tiercnn.cli.main import run; run(['--help']);"
        "print([name for name in ('numba', 'numpy', 'sklearn') if name in sys.modules])"
    )
    assert python(code).splitlines()[-1] == "[]"


def test_it_predicts_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "install/tiercnn"
    shutil.copytree(Path(tiercnn.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file where each cache folder would go stops even root, whom permissions do not.
    for folder in [package, *(path.parent for path in package.glob("*/__init__.py"))]:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "home").touch()
    places = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "PYTHONPATH": package.parent}
    environment = os.environ | {name: str(path) for name, path in places.items()}
    environment.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run(
        [sys.executable, "-m", "tiercnn", "predict", FIXTURES / "v1-two-tiers.tiercnn"],
        input="A ripe and juicy one.\n",
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["label"] == "pear"
    assert not list(tmp_path.rglob("*.nbi"))
