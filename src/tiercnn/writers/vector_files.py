"""Writing vectors, with a record that says what each one stands for."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.errors import announce, warn
from tiercnn.storage.output_file import replacing
from tiercnn.storage.overwriting import Guard
from tiercnn.text.sentences import well_formed
from tiercnn.writers.record_files import Batch, write_records

VectorBatch = tuple[Floats, Batch]

_ORIGIN = "tiercnn.model."  # begins the keys in a Parquet file's metadata


def write_vectors(
    path: Path,
    dimensions: int,
    columns: list[str],
    batches: Iterable[VectorBatch],
    types: Mapping[str, Any],
    origin: dict[str, str],  # the model's `name` and `checksum`
    guard: Guard | None,
) -> int:
    """Write Parquet, or .npy with the records beside it if they say more than the row."""
    count = 0

    def records(matrix_file: BinaryIO | None) -> Iterator[Batch]:
        nonlocal count
        for vectors, batch in batches:
            count += len(vectors)
            if matrix_file:
                matrix_file.write(vectors.astype("<f4").tobytes())
                yield batch
            else:
                yield [record | {"vector": v} for record, v in zip(batch, vectors, strict=True)]

    if path.suffix.lower() == ".parquet":
        import pyarrow as pa

        types = {**types, "row": pa.int64(), "vector": pa.list_(pa.float32(), dimensions)}
        metadata = {_ORIGIN + key: well_formed(value) for key, value in origin.items()}
        write_records(
            path, [*columns, "vector"], records(None), types, metadata=metadata, guard=guard
        )
        return count
    index = path.with_name(path.name + ".csv")
    with replacing(path) as file:
        _write_npy_header(file, 0, dimensions)
        if columns == ["row"]:
            if index.exists():
                warn(f"{index} is from an earlier run, and does not describe these vectors.")
            for _ in records(file):
                pass
        else:
            write_records(index, columns, records(file), guard=guard)
            announce(f"{index} says what each vector stands for.")
        file.seek(0)
        _write_npy_header(file, count, dimensions)  # numpy leaves room for the count to grow
    return count


def origin_of_vectors(path: Path) -> dict[str, str]:
    """Empty for any other kind of file."""
    if path.suffix.lower() != ".parquet":
        return {}
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.read_schema(path).metadata or {}
    except (OSError, pa.ArrowException):
        return {}
    ours = (key for key in stored if key.startswith(_ORIGIN.encode()))
    return {key.decode()[len(_ORIGIN) :]: stored[key].decode() for key in ours}


def _write_npy_header(file: BinaryIO, rows: int, dimensions: int) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (rows, dimensions)}
    np.lib.format.write_array_header_1_0(file, header)
