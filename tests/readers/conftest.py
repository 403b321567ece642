import logging
import warnings

import pytest

from tiercnn.errors import TiercnnWarning
from tiercnn.readers import ReadOptions, open_records


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(autouse=True)
def warned():
    """The text of every warning so far."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TiercnnWarning)
        yield lambda: "\n".join(str(w.message) for w in caught if w.category is TiercnnWarning)


@pytest.fixture
def announced(caplog):
    logger = logging.getLogger("tiercnn")
    logger.addHandler(caplog.handler)
    caplog.set_level(logging.INFO, "tiercnn")
    yield lambda: caplog.text
    logger.removeHandler(caplog.handler)


@pytest.fixture
def texts_of():
    def texts_of(source, remembered=None, **options):
        with open_records(source, ReadOptions(**options), remembered) as records:
            return [record.text for record in records]

    return texts_of
