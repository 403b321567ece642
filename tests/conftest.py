import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import fruit, small_classifier

from tiercnn import TiercnnError
from tiercnn.cli.main import run
from tiercnn.settings import ENGLISH_VECTORS, MULTILINGUAL_VECTORS
from tiercnn.vectors import transformer

# No deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TIERCNN_DATA"):
        pytest.skip("set TIERCNN_DATA to the folder of real data sets")
    return Path(os.environ["TIERCNN_DATA"])


def _from_hub(fetch, *arguments):
    try:
        return fetch(*arguments)
    except TiercnnError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")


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
