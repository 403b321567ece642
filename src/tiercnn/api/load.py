"""Opening a model, wherever it is kept."""

from os import PathLike
from pathlib import Path

from tiercnn import hub
from tiercnn.errors import TiercnnError
from tiercnn.inference.model import Model
from tiercnn.storage.model_file import read_model

Stored = str | PathLike[str] | bytes | bytearray | memoryview


def load(path: Stored, threads: int | None = None) -> Model:
    """Return the model at `path`: a file, its bytes, or an address as in hf://OWNER/NAME/FILE.

    One call of the model uses at most `threads`. None means all.
    """
    model = Model(read_model(fetched(path)), threads)
    model._predictor  # noqa: B018 (so that a fault shows here, and threads need not race for it)
    return model


def fetched(path: Stored) -> Path | bytes:
    if isinstance(path, bytes | bytearray | memoryview):
        return bytes(path)
    if not isinstance(path, str | PathLike):
        raise TiercnnError(f"A model is a path, an address or bytes, not {type(path).__name__}.")
    is_address = isinstance(path, str) and path.startswith(hub.PREFIX)
    return hub.file_at(str(path), "model") if is_address else Path(path)
