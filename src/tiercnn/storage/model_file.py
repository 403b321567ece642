"""What a model file holds, and the checks that it holds together. See docs/model-format.md."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, listing
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.network.architecture import Architecture, TierShape
from tiercnn.storage import seen_texts
from tiercnn.storage.tensor_file import (
    Tensors,
    checksum,
    name_of_source,
    read_tensor_file,
    write_tensor_file,
)
from tiercnn.tasks import TASKS
from tiercnn.tasks.targets import Label
from tiercnn.tasks.task import Calibration, Task
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import CACHED_WORDS, Tokenizer

FORMAT_VERSION = 2
TOKEN_KINDS, RATES = "boundaries.kinds", "estimate.rates"
INT8_VECTORS, COMPRESSED = "int8-vectors", "compressed"
TOKEN_COUNTS, REFERENCE_SIGNALS = "familiarity.counts", "familiarity.reference"

# A release refuses, by name, a file whose features, task or activation it does not know.
_KNOWN_FEATURES = {INT8_VECTORS, COMPRESSED}


@dataclass(frozen=True)
class Manifest:
    task: str
    labels: list[Label]
    tiers: list[TierShape]
    language: str
    temperature: float = 1.0
    thresholds: list[float] | None = None  # one for each label of a multi-label model
    layout: dict[str, Any] = field(default_factory=dict)  # of the training file
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # data hash, history, scores
    features: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class StoredModel:
    manifest: Manifest
    tensors: Tensors

    def __reduce__(self) -> tuple[Any, ...]:
        return stored_model, (asdict(self.manifest), self.tensors)

    @property
    def task(self) -> Task:
        return TASKS[self.manifest.task].restored(self.tensors)

    @property
    def architecture(self) -> Architecture:
        return Architecture.of(self.manifest.tiers)

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.manifest.temperature, self.manifest.thresholds)

    @property
    def tokenizer_definition(self) -> str:
        return self.tensors["tokenizer"].tobytes().decode()

    @property
    def boundaries(self) -> str:
        return "rule" if TOKEN_KINDS in self.tensors else "sentencex"

    def encoder(self, cached_words: int = CACHED_WORDS) -> Encoder:
        tokenizer = Tokenizer(self.tokenizer_definition, cached_words, is_checked=True)
        if tokenizer.size > len(self.tensors["words.vectors"]):
            raise TiercnnError("The model has more tokens than word vectors. Train it anew.")
        return Encoder(tokenizer, self.manifest.language, self.tensors.get(TOKEN_KINDS))

    @property
    def seen(self) -> seen_texts.SeenTexts | None:
        """None for a model from before release 0.3."""
        return seen_texts.SeenTexts.among(self.tensors)

    @cached_property
    def word_vectors(self) -> Array:
        """The word vectors as float16, however they are stored."""
        stored = self.tensors["words.vectors"]
        if INT8_VECTORS not in self.manifest.features:
            return stored
        scales = self.tensors["words.scales"][:, None]
        return np.multiply(stored, scales, out=np.empty(stored.shape, np.float16))

    def with_labels_in(self, order: list[Label]) -> "StoredModel":
        """The same model, with its outputs in another order."""
        manifest, training = self.manifest, self.manifest.training.copy()
        place = {label: column for column, label in enumerate(manifest.labels)}
        columns = [place[label] for label in order]
        if weights := training.get("class_weights"):
            training["class_weights"] = [weights[column] for column in columns]
        thresholds = manifest.thresholds and [manifest.thresholds[column] for column in columns]
        by_label = self.tensors.keys() & {"output.weight", "output.bias", RATES}
        return StoredModel(
            replace(manifest, labels=order, thresholds=thresholds, training=training),
            self.tensors | {x: self.tensors[x][columns] for x in by_label},
        )

    def checksum(self) -> str:
        return checksum(asdict(self.manifest), self.tensors)

    def save(self, path: Path) -> None:
        compress = COMPRESSED in self.manifest.features
        write_tensor_file(path, "model", asdict(self.manifest), self.tensors, compress)


def read_model(source: Path | bytes) -> StoredModel:
    content, tensors = read_tensor_file(source, "model", FORMAT_VERSION)
    path = name_of_source(source)
    try:
        unknown = set(content["features"]) - _KNOWN_FEATURES
        unknown |= {content["task"]} - TASKS.keys()
        unknown |= {tier["activation"] for tier in content["tiers"]} - ACTIVATIONS.keys()
        if not unknown:
            model = stored_model(content, tensors)
            _check_consistency(model)
            return model
    except (KeyError, TypeError, ValueError, IndexError, msgspec.MsgspecError) as error:
        raise TiercnnError(
            f"{path} is not a valid tiercnn model ({error}). Train it anew."
        ) from error
    raise TiercnnError(
        f"{path} needs {listing(sorted(map(str, unknown)))}, which this release does not know. "
        "Upgrade tiercnn."
    )


def stored_model(content: dict[str, Any], tensors: Tensors) -> StoredModel:
    """From a manifest as plain data. Pickles name this function, so it must stay here."""
    return StoredModel(msgspec.convert(content, Manifest), tensors)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"wrong {what}")


def _check_consistency(model: StoredModel) -> None:
    """Kernels do not check their bounds, so every shape is checked here."""
    manifest, tensors = model.manifest, model.tensors
    labels = manifest.labels
    _require(labels and len(manifest.tiers) in (1, 2), "number of labels or tiers")
    _require(all(x.widths and min(*x.widths, x.filters) > 0 for x in manifest.tiers), "tier")
    _require(manifest.temperature > 0, "temperature")
    if default := model.task.default_calibration(Calibration(), len(labels)).thresholds:
        _require(len(manifest.thresholds or ()) == len(default), "thresholds")
    _require(all(np.isfinite(x).all() for x in model.task.tensors().values()), "units")
    _require(model.tokenizer_definition, "tokenizer")

    vocabulary, depth = tensors["words.vectors"].shape
    trained = tensors["words.trained_ids"]
    _require(vocabulary and depth and np.all((trained >= 0) & (trained < vocabulary)), "words")
    expected: dict[str, tuple[tuple[int, ...], type]] = {
        "words.vectors": ((vocabulary, depth), np.float16),
        "words.trained_ids": ((len(trained),), np.int32),
        "words.initial_vectors": ((len(trained), depth), np.float16),
        "table.scales": ((model.architecture.bottom.shape.features,), np.float32),
    }
    if INT8_VECTORS in manifest.features:
        expected["words.vectors"] = (vocabulary, depth), np.int8
        expected["words.scales"] = (vocabulary,), np.float32
    if RATES in tensors:
        expected[RATES] = (len(labels), 2, 3), np.float32
    if TOKEN_KINDS in tensors:
        expected[TOKEN_KINDS] = (vocabulary,), np.uint8
    if TOKEN_COUNTS in tensors:
        rows, signals = (reference := tensors[REFERENCE_SIGNALS]).shape
        is_sound = np.isfinite(reference).all() and (tensors[TOKEN_COUNTS] >= 0).all()
        _require(rows and signals in (2, 3) and is_sound, "familiarity")
        expected[TOKEN_COUNTS] = (vocabulary,), np.int64
    if seen := model.seen:
        expected[seen_texts.FIRST] = (max(seen.first.size, 1),), np.uint8
    if seen_texts.LATER in tensors:
        expected[seen_texts.LATER] = (tensors[seen_texts.LATER].size,), np.uint64
    for name, shape in model.architecture.parameter_shapes(depth, len(labels)).items():
        expected[name] = shape, np.float32
    for name, (shape, dtype) in expected.items():
        _require(tensors[name].shape == shape and tensors[name].dtype == dtype, f"tensor {name}")
