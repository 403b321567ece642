import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import FIXTURES

CONTENT = b"text,label\nI like it,a\nNot for me,b\n"
MODEL = (FIXTURES / "v2-small.tiercnn").read_bytes()
FILES = {f"/datasets/owner/name/resolve/{x}/data/train.csv": CONTENT for x in ("main", "v2")}
FILES |= {"/owner/name/resolve/main/m.tiercnn": MODEL, "/owner/name/resolve/main/cut": MODEL[:900]}
CLIENT = """
import json, sys
from tiercnn.errors import TiercnnError
from tiercnn.readers import read
for address in sys.argv[1:]:
    try:
        print(json.dumps(read(address)))
    except TiercnnError as error:
        print(json.dumps(str(error)))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        found = self.path in FILES
        self.send_response(200 if found else 404)
        if not found:
            missing = "EntryNotFound" if "/owner/name/" in self.path else "RepoNotFound"
            self.send_header("X-Error-Code", missing)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{len(FILES.get(self.path, ""))}"')
        self.send_header("Content-Length", str(len(FILES.get(self.path, ""))))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if self.path in FILES:
            self.wfile.write(FILES[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_files_come_from_the_hub(endpoint, tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    settings = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1"}
    paths = ["name/data/train.csv", "name@v2/data/train.csv", "name/gone.csv", "none/a.csv", "name"]
    output = subprocess.check_output(
        [sys.executable, "-c", CLIENT, *(f"hf://datasets/owner/{path}" for path in paths)],
        env={**inherited, **settings, "no_proxy": "127.0.0.1"},
    )
    main, revision, no_file, no_data_set, no_path = map(json.loads, output.splitlines())
    assert main == revision == [["I like it", "Not for me"], ["a", "b"]]
    assert "no such file" in no_file
    assert "no such data set" in no_data_set
    assert "names no file" in no_path


def test_a_model_comes_from_the_hub(endpoint, tmp_path):
    def run(*arguments):
        inherited = {name: x for name, x in os.environ.items() if not name.startswith("HF_")}
        own = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-m", "tiercnn", *arguments]
        return subprocess.run(command, env=inherited | own, input=b"ripe\n", capture_output=True)

    assert json.loads(run("predict", "hf://owner/name/m.tiercnn").stdout)["label"] == "pear"
    assert json.loads(run("info", "hf://owner/name/m.tiercnn", "--json").stdout)["bytes"] == len(
        MODEL
    )
    assert b"cut off" in run("info", "hf://owner/name/cut").stderr
    assert b"the model has no such file" in run("info", "hf://owner/name/gone").stderr
