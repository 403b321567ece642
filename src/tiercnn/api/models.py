"""The model that a job is given: a path, a loaded model or a fitted estimator."""

import os
from dataclasses import replace
from typing import Protocol

from tiercnn.api.load import Stored, fetched
from tiercnn.api.options import ByLabel, by_label
from tiercnn.errors import TiercnnError
from tiercnn.inference.model import Model, calibration_with, stored_of
from tiercnn.storage.model_file import read_model


class Estimator(Protocol):
    def _fitted(self) -> Model: ...


AnyModel = Model | Estimator | Stored


def opened(model: AnyModel, threads: int | None = None, name: str = "The model") -> Model:
    if isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        return Model(read_model(fetched(model)), threads)
    if not isinstance(model, Model) and not hasattr(model, "_fitted"):
        raise TiercnnError(f"{name} must be a model file's path, a model or a fitted estimator.")
    found = model if isinstance(model, Model) else model._fitted()
    return found if threads is None else Model(stored_of(found), threads)


def with_thresholds(model: Model, threshold: ByLabel | None) -> Model:
    """A model that decides by these thresholds, wherever it is sent. It is never saved."""
    if not (given := by_label("--threshold", () if threshold is None else threshold)):
        return model
    thresholds, stored = calibration_with(model, given).thresholds, stored_of(model)
    manifest = replace(stored.manifest, thresholds=thresholds)
    return Model(replace(stored, manifest=manifest), model._threads)
