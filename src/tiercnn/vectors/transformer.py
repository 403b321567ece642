"""The tokenizer and input embedding matrix of a transformer, from the hub or a folder."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from tiercnn.errors import TiercnnError, announce
from tiercnn.hub import fetch
from tiercnn.vectors.word_tier import WordTier, standardised

_FILES = "tokenizer.json", "model.safetensors"
_REMEDY = "Give --vectors a local file or folder, or use --vectors random, which needs no network."
_MATRIX_NAMES = "word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight"
_STATIC_MATRIX_NAMES = "embeddings", "embedding.weight"  # model2vec, sentence-transformers


def from_hub(model_id: str, mean_norm: float) -> WordTier:
    return _read(model_id, mean_norm, *(download(model_id, name) for name in _FILES))


def hub_tokenizer(model_id: str) -> str:
    return definition_in(download(model_id, _FILES[0]))


def from_folder(folder: Path, mean_norm: float) -> WordTier:
    for name in _FILES:
        if not (folder / name).is_file():
            raise TiercnnError(f"The --vectors folder {folder} must hold {' and '.join(_FILES)}.")
    return _read(str(folder), mean_norm, *(folder / name for name in _FILES))


def download(model_id: str, name: str, revision: str | None = None, remedy: str = _REMEDY) -> Path:
    """The file's path in the hub's cache, which is asked first."""
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model_id, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        announce(f"Downloading {name} of {model_id} from the Hugging Face hub (once).")
        return fetch(model_id, name, revision=revision)
    except Exception as error:  # which errors come depends on the hub client's HTTP library
        unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        cause = "the hub cannot be reached" if unreachable else str(error).strip().split("\n")[0]
        raise TiercnnError(f"Cannot get {name} of {model_id}: {cause}. {remedy}") from error


def _read(source: str, mean_norm: float, tokenizer_path: Path, weights_path: Path) -> WordTier:
    try:
        definition = definition_in(tokenizer_path)
        with safe_open(weights_path, "np") as file:
            names = file.keys()
            found = [n for n in names if n.endswith(_MATRIX_NAMES) or n in _STATIC_MATRIX_NAMES]
            if not found:
                raise ValueError("its weights hold no token embedding matrix")
            # A transformer normalises these before it uses them, so their lengths mean little.
            vectors = standardised(file.get_tensor(found[0]), mean_norm, equal_lengths=True)
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise TiercnnError(f"Cannot use {source} as --vectors: {error}.") from error
    return WordTier(definition, vectors)


def definition_in(path: Path) -> str:
    definition = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
