"""Smaller forms of a model. Each is an ordinary model, with word vectors in bytes."""

from dataclasses import replace

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.inference.table import table_scales
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import (
    COMPRESSED,
    FORMAT_VERSION,
    INT8_VECTORS,
    REFERENCE_SIGNALS,
    TOKEN_COUNTS,
    StoredModel,
)
from tiercnn.storage.tensor_file import Tensors

_DEPTH = 144  # the most at which an English model's ONNX folder stays under 6 MB
_STEP = 1.5  # for a token that training never saw, over the deviation of the vectors' numbers
_FINENESS = 0.35  # the power of a token's count by which its step is smaller


def with_int8_vectors(model: StoredModel) -> StoredModel:
    if INT8_VECTORS in model.manifest.features:
        return model
    return _rounded(model, model.word_vectors.astype(np.float32), 1e-12, {}, [INT8_VECTORS])


def small(model: StoredModel) -> StoredModel:
    """Short word vectors that give nearly the same first tier, rounded so that they compress.

    A rarer token is fitted less closely and rounded more coarsely.
    """
    if COMPRESSED in model.manifest.features:
        return model
    tensors, (bottom, *upper) = model.tensors, model.architecture.tiers
    vectors, weight = model.word_vectors.astype(np.float32), tensors[bottom.weight]
    counts = 1 + tensors.get(TOKEN_COUNTS, np.full(len(vectors), 30))
    # An error in a filter matters as much as the layer above makes of it.
    above = tensors[upper[0].weight if upper else "output.weight"]
    worth = np.linalg.norm(above, axis=0)[bottom.shape.feature_of_column, None] + 1e-9
    basis = _main_directions(vectors * counts[:, None] ** 0.5, weight * worth)  # (columns, depth)
    short = vectors @ ((weight * worth).T @ basis)
    # Training with --from expects vectors of the usual length.
    growth = np.linalg.norm(vectors) / (np.linalg.norm(short) + 1e-30)
    short *= growth
    changed = {bottom.weight: basis / (worth * growth)}
    changed |= {tier.weight: tensors[tier.weight] for tier in upper}
    changed = {name: _short_mantissas(each) for name, each in changed.items()}
    if REFERENCE_SIGNALS in tensors:  # the second signal is of the vectors that are replaced
        changed[REFERENCE_SIGNALS] = tensors[REFERENCE_SIGNALS].copy()
        changed[REFERENCE_SIGNALS][:, 1] = 0
    steps = _STEP * short.std() * counts**-_FINENESS
    return _rounded(model, short, steps, changed, [INT8_VECTORS, COMPRESSED])


def _main_directions(vectors: Array, weight: Array) -> Floats:
    """The first right singular vectors of vectors @ weight.T, without that product."""
    lengths, directions = np.linalg.eigh(vectors.T.astype(np.float64) @ vectors)
    left = np.linalg.svd(weight @ (directions * lengths.clip(min=0) ** 0.5), full_matrices=False)[0]
    return np.asarray(left[:, :_DEPTH], np.float32)


def _short_mantissas(numbers: Array) -> Floats:
    """Rounded to eight bits, as bfloat16 is. The other bytes are then zero."""
    bits = np.ascontiguousarray(numbers, np.float32).view(np.uint32)
    return np.asarray((bits + 0x8000) & 0xFFFF0000, np.uint32).view(np.float32)


def _rounded(
    model: StoredModel, vectors: Array, steps: Array | float, changed: Tensors, features: list[str]
) -> StoredModel:
    """With these vectors in whole `steps`, or in larger ones if a byte cannot hold that."""
    scales = _short_mantissas(np.maximum(np.abs(vectors).max(axis=1) / 126, steps).clip(min=1e-12))
    manifest = replace(model.manifest, features=features, format_version=FORMAT_VERSION)
    tensors = model.tensors | changed
    tensors |= {
        "words.vectors": np.rint(vectors / scales[:, None]).astype(np.int8),
        "words.scales": scales,
        "words.trained_ids": np.empty(0, np.int32),
        "words.initial_vectors": np.empty((0, vectors.shape[1]), np.float16),
    }
    rounded = StoredModel(manifest, tensors).word_vectors
    tensors["table.scales"] = table_scales(CpuOps(), rounded, tensors, model.architecture.bottom)
    return StoredModel(manifest, tensors)
