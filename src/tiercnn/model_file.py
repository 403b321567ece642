"""What a model file holds, and the checks that it holds together. See docs/model-format.md."""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, listing
from tiercnn.tensor_file import Tensors, checksum, read_tensor_file, write_tensor_file

FORMAT_VERSION = 1
SINGLE_LABEL, MULTI_LABEL = "single-label", "multi-label"
INT8_VECTORS = "int8-vectors"

# A later release adds to these, and an earlier one then refuses its files by that name.
_KNOWN_FEATURES = {INT8_VECTORS}
_KNOWN_ACTIVATIONS = {"relu", "tanh", "hard-tanh"}

Label = str | int | float | bool


@dataclass(frozen=True)
class TierShape:
    widths: tuple[int, ...]
    filters: int  # of each width
    activation: str

    @property
    def features(self) -> int:
        return len(self.widths) * self.filters

    @property
    def columns(self) -> int:
        """One for each slot of each filter."""
        return sum(self.widths) * self.filters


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

    @property
    def multi_label(self) -> bool:
        return self.task == MULTI_LABEL


@dataclass(frozen=True)
class StoredModel:
    manifest: Manifest
    tensors: Tensors

    @property
    def tokenizer_definition(self) -> str:
        return self.tensors["tokenizer"].tobytes().decode()

    @cached_property
    def word_vectors(self) -> Array:
        """As float16, however they are stored."""
        stored = self.tensors["words.vectors"]
        if INT8_VECTORS not in self.manifest.features:
            return stored
        scales = self.tensors["words.scales"][:, None]
        return np.multiply(stored, scales, out=np.empty(stored.shape, np.float16))

    def checksum(self) -> str:
        return checksum(asdict(self.manifest), self.tensors)

    def save(self, path: Path) -> None:
        write_tensor_file(path, "model", asdict(self.manifest), self.tensors)


def read_model(path: Path) -> StoredModel:
    content, tensors = read_tensor_file(path, "model", FORMAT_VERSION)
    try:
        unknown = set(content["features"]) - _KNOWN_FEATURES
        unknown |= {content["task"]} - {SINGLE_LABEL, MULTI_LABEL}
        unknown |= {tier["activation"] for tier in content["tiers"]} - _KNOWN_ACTIVATIONS
        if not unknown:
            model = StoredModel(_manifest(content), tensors)
            _check_consistency(model)
            return model
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise TiercnnError(
            f"{path} is not a valid tiercnn model ({error}). Train it anew."
        ) from error
    raise TiercnnError(
        f"{path} needs {listing(sorted(map(str, unknown)))}, which this release does not know. "
        "Upgrade tiercnn."
    )


def _manifest(content: dict[str, Any]) -> Manifest:
    known = {key.name: content[key.name] for key in fields(Manifest)}
    known["tiers"] = [
        TierShape(tuple(tier["widths"]), tier["filters"], tier["activation"])
        for tier in content["tiers"]
    ]
    return Manifest(**known)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"wrong {what}")


def _check_consistency(model: StoredModel) -> None:
    """Kernels do not check their bounds, so every shape is checked here."""
    manifest, tensors = model.manifest, model.tensors
    labels = manifest.labels
    _require(isinstance(labels, list) and all(isinstance(x, Label) for x in labels), "labels")
    _require(labels and len(manifest.tiers) in (1, 2), "number of labels or tiers")
    _require(isinstance(manifest.language, str) and manifest.temperature > 0, "settings")
    for part in (manifest.layout, manifest.settings, manifest.training):
        _require(isinstance(part, dict), "manifest")
    if manifest.multi_label:
        _require(np.array(manifest.thresholds, float).shape == (len(labels),), "thresholds")
    _require(model.tokenizer_definition, "tokenizer")

    vocabulary, depth = tensors["words.vectors"].shape
    trained = tensors["words.trained_ids"]
    _require(vocabulary and depth and np.all((trained >= 0) & (trained < vocabulary)), "words")
    expected: dict[str, tuple[tuple[int, ...], type]] = {
        "words.vectors": ((vocabulary, depth), np.float16),
        "words.trained_ids": ((len(trained),), np.int32),
        "words.initial_vectors": ((len(trained), depth), np.float16),
        "table.scales": ((manifest.tiers[0].features,), np.float32),
    }
    if INT8_VECTORS in manifest.features:
        expected["words.vectors"] = (vocabulary, depth), np.int8
        expected["words.scales"] = (vocabulary,), np.float32
    for number, tier in enumerate(manifest.tiers, 1):
        sizes = (*tier.widths, tier.filters)
        _require(tier.widths and all(type(size) is int and size > 0 for size in sizes), "tier")
        expected[f"tier{number}.weight"] = (tier.columns, depth), np.float32
        expected[f"tier{number}.bias"] = (tier.features,), np.float32
        depth = tier.features
    expected["output.weight"] = (len(labels), depth), np.float32
    expected["output.bias"] = (len(labels),), np.float32
    for name, (shape, dtype) in expected.items():
        _require(tensors[name].shape == shape and tensors[name].dtype == dtype, f"tensor {name}")
