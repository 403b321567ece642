"""Tensors and a JSON manifest in one safetensors file, under a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError
from tiercnn.storage.output_file import replacing

Tensors = dict[str, Array]
_DAMAGE = SafetensorError, ValueError, TypeError, KeyError, OverflowError, RecursionError


def checksum(manifest: Mapping[str, Any], tensors: Mapping[str, Array]) -> str:
    names = sorted(tensors)
    shapes = [[name, tensors[name].dtype.name, tensors[name].shape] for name in names]
    described = json.dumps([manifest, shapes], sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(described.encode())
    for name in names:
        digest.update(np.ascontiguousarray(tensors[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_tensor_file(path: Path, kind: str, manifest: Mapping[str, Any], tensors: Tensors) -> None:
    sealed = {**manifest, "checksum": checksum(manifest, tensors)}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(contiguous, {f"tiercnn.{kind}": json.dumps(sealed)}))


def looks_like_tensor_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'  # a 64-bit length, then JSON


def read_tensor_file(path: Path, kind: str, newest_version: int) -> tuple[dict[str, Any], Tensors]:
    """The manifest and tensors of a file of this kind, if it is whole and not too new."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise TiercnnError(f"The {kind} {path} {problem}. Check the path.")
    damaged = (
        f"{path} is cut off, altered, or not a tiercnn {kind}. Check the path, or copy it anew."
    )
    try:
        with safe_open(path, "np") as file:
            manifest = dict(json.loads(file.metadata()[f"tiercnn.{kind}"]))
            version, sealed = int(manifest["format_version"]), manifest.pop("checksum", None)
            names = file.keys() if version <= newest_version else []
            tensors = {name: file.get_tensor(name) for name in names}
    except OSError as error:
        raise TiercnnError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise TiercnnError(damaged) from error
    if version > newest_version:
        raise TiercnnError(
            f"{path} has format version {version}, and this release reads up to version "
            f"{newest_version}. Upgrade tiercnn."
        )
    if sealed != checksum(manifest, tensors):
        raise TiercnnError(damaged)
    return manifest, tensors
