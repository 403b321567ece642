"""A model file in another form, and its description."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from tiercnn.api.load import fetched
from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import checked_output, files_in
from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.model import stored_of
from tiercnn.inference.shrinking import small, with_int8_vectors
from tiercnn.readers import Layout
from tiercnn.readers.sources.shards import Location
from tiercnn.storage.output_file import replacing
from tiercnn.writers.vector_files import origin_of_vectors


def export(
    model: AnyModel,
    output: Location,
    format: Literal["small", "onnx", "int8"] | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write `model` to `output`, and return that path.

    The `format` "small" is a model file of about 2 MB, and "int8" one of a third of the size whose
    answers hardly differ. "onnx" is a graph for onnxruntime, in a folder if `output` has no
    extension. The default is "small", unless the name ends in .onnx. `overwrite` lets the files of
    an earlier folder be replaced.
    """
    path = Path(output)
    format = format or ("onnx" if path.suffix.lower() == ".onnx" else "small")
    if format not in ("small", "onnx", "int8"):
        raise TiercnnError(f"--format must be 'small', 'onnx' or 'int8', not {format!r}.")
    if format == "onnx" and (path.is_dir() or not path.suffix):
        from tiercnn.integrations.onnx_folder import write_folder

        size = write_folder(opened(model), path, overwrite)
    else:
        checked_output(path, [model])
        stored = stored_of(opened(model))
        if format == "onnx":
            from tiercnn.integrations.onnx_graph import onnx_bytes

            with replacing(path) as file:
                file.write(onnx_bytes(stored))
        else:
            (small if format == "small" else with_int8_vectors)(stored).save(path)
        size = path.stat().st_size
    announce(f"Wrote {path} ({size / 1e6:.1f} MB).")
    return path


def info(model: AnyModel) -> dict[str, Any]:
    """Return the manifest of `model`, with its sizes, as `tiercnn info --json` prints it.

    For a Parquet file from `embed`, it is the `name` and `checksum` of the model that wrote it.
    """
    source = fetched(files[0]) if (files := files_in(model)) else model
    if isinstance(source, Path) and (origin := origin_of_vectors(source)):
        return origin
    stored = stored_of(loaded := opened(source))
    vocabulary, word_dimensions = stored.tensors["words.vectors"].shape
    return asdict(stored.manifest) | {
        "labels": loaded.labels,
        "text_columns": Layout.of(stored.manifest).text_columns,
        "vocabulary": vocabulary,
        "word_dimensions": word_dimensions,
        "dimensions": stored.architecture.top.shape.features,
        "bytes": source.stat().st_size if isinstance(source, Path) else None,
        "checksum": stored.checksum(),
    }
