"""Tensors and a JSON manifest in one safetensors file, under a checksum."""

import hashlib
import json
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError
from tiercnn.storage.output_file import replacing

Tensors = dict[str, Array]
_DAMAGE = (
    *(SafetensorError, zlib.error, ValueError, TypeError, LookupError),
    *(OverflowError, RecursionError),
)
_COMPRESSED = "compressed_tensors"
_MOST_HEADER_BYTES = 100_000_000  # the library's own limit
_MOST_GROWTH, _ANY_GROWTH_BYTES = 30, 64 << 20  # a small model grows about threefold


def checksum(manifest: Mapping[str, Any], tensors: Mapping[str, Array]) -> str:
    names = sorted(tensors)
    shapes = [[name, tensors[name].dtype.name, tensors[name].shape] for name in names]
    described = json.dumps([manifest, shapes], sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(described.encode())
    for name in names:
        digest.update(np.ascontiguousarray(tensors[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_tensor_file(
    path: Path, kind: str, manifest: Mapping[str, Any], tensors: Tensors, compress: bool = False
) -> None:
    sealed = {**manifest, "checksum": checksum(manifest, tensors)}
    if compress:
        sealed[_COMPRESSED] = {name: [x.dtype.name, x.shape] for name, x in tensors.items()}
        # By column: the numbers of one are alike in size.
        deflated = {name: zlib.compress(x.tobytes("F")) for name, x in tensors.items()}
        tensors = {name: np.frombuffer(x, np.uint8) for name, x in deflated.items()}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(contiguous, {f"tiercnn.{kind}": json.dumps(sealed)}))


def looks_like_tensor_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'  # a 64-bit length, then JSON


def read_tensor_file(
    source: Path | bytes, kind: str, newest_version: int
) -> tuple[dict[str, Any], Tensors]:
    """The manifest and tensors of a file of this kind, if it is whole and not too new."""
    name = name_of_source(source)
    if isinstance(source, Path) and not source.is_file():
        problem = "is not a file" if source.exists() else "does not exist"
        raise TiercnnError(f"The {kind} {name} {problem}. Check the path.")
    damaged = f"{name} is cut off, altered, or not a tiercnn {kind}. Check it, or copy it anew."
    try:
        with _opened(source) as (metadata, read_tensors):
            manifest = dict(json.loads(metadata[f"tiercnn.{kind}"]))
            version, sealed = int(manifest["format_version"]), manifest.pop("checksum", None)
            tensors = read_tensors() if version <= newest_version else {}
        if tensors and _COMPRESSED in manifest:
            tensors = _inflated(tensors, manifest.pop(_COMPRESSED))
    except OSError as error:
        raise TiercnnError(f"Cannot read {name}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise TiercnnError(damaged) from error
    if version > newest_version:
        raise TiercnnError(
            f"{name} has format version {version}, and this release reads up to version "
            f"{newest_version}. Upgrade tiercnn."
        )
    if sealed != checksum(manifest, tensors):
        raise TiercnnError(damaged)
    return manifest, tensors


def name_of_source(source: Path | bytes) -> str:
    return str(source) if isinstance(source, Path) else f"The buffer of {len(source):,} bytes"


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[Any, Callable[[], Tensors]]]:
    """The metadata, and what reads the tensors. The library gives no metadata of bytes."""
    if isinstance(source, Path):
        with safe_open(source, "np") as file:
            names = file.keys()
            yield file.metadata(), lambda: {name: file.get_tensor(name) for name in names}
    else:
        length = min(int.from_bytes(source[:8], "little"), _MOST_HEADER_BYTES)
        yield (
            json.loads(source[8 : 8 + length])["__metadata__"],
            lambda: safetensors.numpy.load(source),
        )


def _inflated(deflated: Tensors, layout: dict[str, Any]) -> Tensors:
    """Their stated sizes are checked first, and no more is unpacked than is stated."""
    kinds = {name: (np.dtype(layout[name][0]), layout[name][1]) for name in deflated}
    sizes = {
        name: dtype.itemsize * math.prod(map(int, shape)) for name, (dtype, shape) in kinds.items()
    }
    most = max(_MOST_GROWTH * sum(x.nbytes for x in deflated.values()), _ANY_GROWTH_BYTES)
    if min(sizes.values()) < 0 or sum(sizes.values()) > most:
        raise ValueError("it would unpack to too much")
    tensors = {}
    for name, (dtype, shape) in kinds.items():
        data = zlib.decompressobj().decompress(deflated[name].data, sizes[name] + 1)
        tensors[name] = np.frombuffer(data, dtype).reshape(shape, order="F").copy(order="C")
    return tensors
