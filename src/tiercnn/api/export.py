"""A model file in another form, and its description."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import checked_output, files_in
from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.model import stored_of
from tiercnn.inference.table import table_scales
from tiercnn.ops.cpu import CpuOps
from tiercnn.readers import Layout
from tiercnn.readers.sources.shards import Location
from tiercnn.storage.model_file import INT8_VECTORS, StoredModel
from tiercnn.storage.output_file import replacing
from tiercnn.writers.vector_files import origin_of_vectors


def export(
    model: AnyModel, output: Location, format: Literal["int8", "onnx"] | None = None
) -> Path:
    """Write `model` to `output`, and return that path.

    The `format` "int8" is a model file of a third of the size, and "onnx" a graph for onnxruntime.
    By default it is "int8", unless the name ends in .onnx.
    """
    path, stored = checked_output(output, [model]), stored_of(opened(model))
    format = format or ("onnx" if path.suffix.lower() == ".onnx" else "int8")
    if format == "int8":
        with_int8_vectors(stored).save(path)
    elif format == "onnx":
        from tiercnn.integrations.onnx_graph import onnx_bytes

        with replacing(path) as file:
            file.write(onnx_bytes(stored))
    else:
        raise TiercnnError(f"--format must be 'int8' or 'onnx', not {format!r}.")
    announce(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
    return path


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


def info(model: AnyModel) -> dict[str, Any]:
    """Return the manifest of `model`, with its sizes, as `tiercnn info --json` prints it.

    For a Parquet file from `embed`, it is the `name` and `checksum` of the model that wrote it.
    """
    if (files := files_in(model)) and (origin := origin_of_vectors(Path(files[0]))):
        return origin
    stored = stored_of(loaded := opened(model))
    vocabulary, word_dimensions = stored.tensors["words.vectors"].shape
    return asdict(stored.manifest) | {
        "labels": loaded.labels,
        "text_columns": Layout.of(stored.manifest).text_columns,
        "vocabulary": vocabulary,
        "word_dimensions": word_dimensions,
        "dimensions": stored.architecture.top.shape.features,
        "bytes": Path(files[0]).stat().st_size if files else None,
        "checksum": stored.checksum(),
    }
