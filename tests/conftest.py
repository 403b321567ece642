import os
import shutil
import signal
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from support import MARKUP, fruit, serving, small_classifier

from tiercnn import TiercnnError
from tiercnn.cli.main import run
from tiercnn.settings.schema import E5, ENGLISH_VECTORS, MULTILINGUAL_VECTORS
from tiercnn.teachers import choice
from tiercnn.teachers.models import Vectors
from tiercnn.vectors import transformer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports onnxruntime

# No deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

NEEDS = {"chromium", "data", "hub", "node"}
REQUIRED = set(os.environ.get("TIERCNN_REQUIRE", "").replace(",", " ").split())


def pytest_configure():
    if unknown := REQUIRED - NEEDS:
        raise pytest.UsageError(f"TIERCNN_REQUIRE takes {sorted(NEEDS)}, not {sorted(unknown)}")


def _lacks(need, reason):
    """Skips the test, or fails it if TIERCNN_REQUIRE lists the need."""
    if need in REQUIRED:
        pytest.fail(f"TIERCNN_REQUIRE lists {need}: {reason}", pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell starts a background job deaf to SIGINT, and its children inherit that."""
    if hasattr(signal, "SIGHUP"):  # likewise under nohup
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _base_install(request, monkeypatch):
    """Fine-tuning takes a minute, so only the tests marked `with_extra` find the teacher extra."""
    if not request.node.get_closest_marker("with_extra"):
        monkeypatch.setattr("tiercnn.teachers.choice.has_extra", lambda: False)


@pytest.fixture(scope="session", autouse=True)
def _encoders_read_a_text_once():
    """Many tests teach on the same texts, and a text's vectors depend on it alone."""
    opened = choice.frozen_encoder

    @cache
    def remembering(source):
        encode, known = opened(source, 2), {}

        def recall(texts, progress):
            if new := [text for text in dict.fromkeys(texts) if text not in known]:
                known.update(zip(new, zip(*encode(new, progress), strict=True), strict=True))
            return Vectors(*map(np.array, zip(*map(known.get, texts), strict=True)))

        return recall

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            choice,
            "frozen_encoder",
            lambda x, threads: remembering(x) if x in (E5, ENGLISH_VECTORS) else opened(x, threads),
        )
        yield


@pytest.fixture(autouse=True)
def receipts(tmp_path_factory, monkeypatch):
    """The folder that stands in for the user's cache of receipts."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr("tiercnn.storage.overwriting.cache_folder", lambda: folder)
    return folder


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TIERCNN_DATA"):
        _lacks("data", "set TIERCNN_DATA to the folder of real data sets")
    return Path(os.environ["TIERCNN_DATA"])


@pytest.fixture(scope="session")
def npm():
    return shutil.which("npm") or _lacks("node", "needs node and npm on the PATH")


def _from_hub(fetch, *arguments):
    """Skips only without a network. Any other failure may be the project's own."""
    try:
        return fetch(*arguments)
    except TiercnnError as error:
        if "the hub cannot be reached" not in str(error):
            raise
        _lacks("hub", f"needs the Hugging Face hub: {error}")


@pytest.fixture(scope="session")
def english_vectors():
    return _from_hub(transformer.from_hub, ENGLISH_VECTORS, 3.0)


@pytest.fixture(scope="session")
def multilingual_definition():
    return _from_hub(transformer.hub_tokenizer, MULTILINGUAL_VECTORS)


@pytest.fixture(scope="session", params=[1, 2], ids=["one tier", "two tiers"])
def model_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "fruit.tiercnn"
    small_classifier(tiers=request.param, epochs=10).fit(*fruit(300)).save(path)
    return path


@pytest.fixture
def tiercnn(capsys):
    """Runs a command line in this process."""

    def call(*arguments, status=0):
        capsys.readouterr()
        ended = run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return call


@pytest.fixture(scope="session")
def marked_up_model(tmp_path_factory):
    """Its labels are markup, which must stay text wherever it is shown."""
    path = tmp_path_factory.mktemp("model") / "<b>fruit.tiercnn"
    texts, labels = fruit(300)
    small_classifier(epochs=10).fit(texts, [MARKUP + label for label in labels]).save(path)
    return path


@pytest.fixture(scope="session")
def server(marked_up_model, tmp_path_factory):
    """The address of `tiercnn serve` on a free loopback port."""
    log = tmp_path_factory.mktemp("server") / "log"
    with serving(["serve", marked_up_model, "--port", "0"], log) as address:
        yield address
    assert log.read_text().splitlines()[1:] == []


@pytest.fixture
def page():
    """A Chromium tab that reaches only files and loopback. It must ask for nothing else."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        _lacks("chromium", "needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    problems = []

    def only_local(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            return route.continue_()
        problems.append(route.request.url)
        return route.abort()

    no_lookups = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[no_lookups])
        tab = browser.new_page()
        tab.route("**", only_local)
        tab.on("pageerror", problems.append)
        yield tab
        browser.close()
    assert problems == []
