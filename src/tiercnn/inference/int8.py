"""A model at a third of the size: a byte for each number of its word vectors."""

from dataclasses import replace

import numpy as np

from tiercnn.inference.table import table_scales
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import INT8_VECTORS, StoredModel


def with_int8_vectors(model: StoredModel) -> StoredModel:
    """Round the word vectors to int8, and drop the vectors from before training."""
    if INT8_VECTORS in model.manifest.features:
        return model
    vectors = model.word_vectors.astype(np.float32)
    scales = np.maximum(np.abs(vectors).max(axis=1), np.float32(1e-12)) / 127
    manifest = replace(model.manifest, features=[*model.manifest.features, INT8_VECTORS])
    tensors = model.tensors | {
        "words.vectors": np.rint(vectors / scales[:, None]).astype(np.int8),
        "words.scales": scales,
        "words.trained_ids": model.tensors["words.trained_ids"][:0],
        "words.initial_vectors": model.tensors["words.initial_vectors"][:0],
    }
    rounded = StoredModel(manifest, tensors).word_vectors
    tensors["table.scales"] = table_scales(CpuOps(), rounded, tensors, model.architecture.bottom)
    return StoredModel(manifest, tensors)
