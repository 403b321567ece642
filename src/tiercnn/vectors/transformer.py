"""The tokenizer and input embedding matrix of a transformer, from the hub or a folder."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, warn
from tiercnn.hub import NoSuchFileError, cached, download
from tiercnn.settings.schema import E5, ENGLISH_VECTORS, MULTILINGUAL_VECTORS
from tiercnn.vectors.word_tier import WordTier, standardised

# Pinned, so that a seed gives the same model on any day.
REVISIONS = {
    ENGLISH_VECTORS: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_VECTORS: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    E5: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}

_TOKENIZER, _WEIGHTS = "tokenizer.json", "model.safetensors"
_INDEX = "model.safetensors.index.json"  # in place of the weights, if they are in shards
_REMEDY = "Give --vectors a local file or folder, or use --vectors random, which needs no network."
_MATRICES = "word_embeddings", "embed_tokens", "tok_embeddings", "embed_in", "wte", "shared"
_STATIC_MATRIX_NAMES = "embeddings", "embedding.weight"  # model2vec, sentence-transformers


def from_hub(model_id: str, mean_norm: float) -> WordTier:
    try:
        return _from_revision(model_id, mean_norm, REVISIONS.get(model_id))
    except TiercnnError as error:
        if not all(cached(model_id, name) for name in (_TOKENIZER, _WEIGHTS)):
            raise
        words = _from_revision(model_id, mean_norm, None)
        warn(f"Using the cached revision {words.revision}, which may give another model. {error}")
        return words


def _from_revision(model_id: str, mean_norm: float, revision: str | None) -> WordTier:
    # The cache keeps a file in a folder that is named after its commit.
    commit = download(model_id, _TOKENIZER, revision, _REMEDY).parent.name

    def path_of(name: str) -> Path:
        return download(model_id, name, commit, _REMEDY)

    try:
        weights = cached(model_id, _INDEX, commit) or path_of(_WEIGHTS)
    except NoSuchFileError as error:
        try:
            weights = path_of(_INDEX)
        except NoSuchFileError:
            raise error from None
    return replace(_read(model_id, mean_norm, path_of, weights), revision=commit)


def hub_tokenizer(model_id: str) -> str:
    revision = REVISIONS.get(model_id)
    held = cached(model_id, _TOKENIZER, revision) or cached(model_id, _TOKENIZER)
    return definition_in(held or download(model_id, _TOKENIZER, revision, _REMEDY))


def from_folder(folder: Path, mean_norm: float) -> WordTier:
    weights = [folder / name for name in (_WEIGHTS, _INDEX) if (folder / name).is_file()]
    if not weights or not (folder / _TOKENIZER).is_file():
        raise TiercnnError(f"The --vectors folder {folder} must hold {_TOKENIZER} and {_WEIGHTS}.")
    return _read(str(folder), mean_norm, folder.joinpath, weights[0])


def _read(source: str, mean_norm: float, path_of: Callable[[str], Path], weights: Path) -> WordTier:
    try:
        definition = definition_in(path_of(_TOKENIZER))
        if weights.name == _INDEX:  # only the shard that has the matrix is needed
            shard_of = json.loads(weights.read_bytes())["weight_map"]
            weights = path_of(Path(shard_of[_matrix_name(shard_of)]).name)
        return WordTier(definition, _vectors(weights, mean_norm))
    except TiercnnError:
        raise
    except (OSError, ValueError, TypeError, LookupError, SafetensorError) as error:
        raise TiercnnError(f"Cannot use {source} as --vectors: {error}.") from error


def _matrix_name(names: Collection[str]) -> str:
    endings = tuple(f"{name}.weight" for name in _MATRICES)
    for name in names:
        if name.endswith(endings) or name in _STATIC_MATRIX_NAMES:
            return name
    raise ValueError("its weights hold no token embedding matrix")


def _vectors(weights: Path, mean_norm: float) -> Array:
    import ml_dtypes  # noqa: F401 (it gives NumPy bfloat16)

    with safe_open(weights, "np") as file:
        names = file.keys()
        matrix = file.get_tensor(name := _matrix_name(names)).astype(np.float32, copy=False)
        is_static = name in _STATIC_MATRIX_NAMES
        # In model2vec, tokens may share a row, and each has a weight of its own.
        if is_static and "mapping" in names:
            matrix = matrix[file.get_tensor("mapping")]
        if is_static and "weights" in names:
            matrix = matrix * file.get_tensor("weights").astype(np.float32)[:, None]
    # A transformer normalises these before it uses them, so their lengths mean little.
    return standardised(matrix, mean_norm, equal_lengths=not is_static)


def definition_in(path: Path) -> str:
    definition = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
