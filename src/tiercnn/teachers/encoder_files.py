"""What a sentence encoder's files say of it, if it has BERT's shape. On the hub or in a folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tiercnn.hub import download, download_if_any
from tiercnn.settings.schema import E5
from tiercnn.vectors.transformer import REVISIONS

PROMPTS = "classification", "query"  # of a model's own, the first that it has is used

_FAMILIES = "bert", "roberta", "xlm-roberta"
_MODULES = ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]
_REMEDY = "With no network at all, name a folder as --teacher, or use --vectors random."


class EncoderFiles(NamedTuple):
    config: dict[str, Any]
    weights: Path
    tokenizer: Path
    prompt: str
    first_position: int
    most_tokens: int  # with the special ones
    lowercases: bool
    takes_mean: bool  # of the tokens' vectors, or else the first of them


def usual_prompt(source: str) -> str | None:
    """The E5 family needs a prompt that its files do not state."""
    return "query: " if source.startswith("intfloat/") and "e5-" in source else None


def encoder_files(source: str) -> EncoderFiles | None:
    """None for a model of any other shape."""
    path_of = _finder(source)

    def read(name: str) -> Any:
        return json.loads(path.read_bytes()) if (path := path_of(name)) else {}

    config = read("config.json")
    if not _is_bert(config):
        return None
    pooling, modules = {"pooling_mode": "mean"}, read("modules.json")
    if modules:
        kinds = [x["type"].rpartition(".")[2] for x in modules]
        is_standard = all(x["type"].startswith("sentence_transformers.") for x in modules)
        if kinds not in _MODULES or not is_standard or modules[0]["path"]:
            return None
        pooling = read(f"{Path(modules[1]['path']).name}/config.json")
    modes = pooling.get("pooling_mode") or "+".join(
        name.split("_")[2] for name, is_on in pooling.items() if "_mode_" in name and is_on
    )
    if modes not in ("mean", "cls") or pooling.get("pooling_mode_mean_sqrt_len_tokens"):
        return None
    own = read("config_sentence_transformers.json") if modules and source != E5 else {}
    prompts = map((own.get("prompts") or {}).get, (own.get("default_prompt_name"), *PROMPTS))
    prompt = next(filter(None, prompts), usual_prompt(source) or "")
    if prompt and not pooling.get("include_prompt", True):
        return None
    if not (tokenizer := path_of("tokenizer.json")) or not (
        weights := path_of("model.safetensors")
    ):
        return None

    first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    positions = config["max_position_embeddings"] - first
    stated = read("sentence_bert_config.json") if modules else {}
    most = stated.get("max_seq_length") or read("tokenizer_config.json").get("model_max_length")
    most, lowercases = int(min(most or positions, positions)), bool(stated.get("do_lower_case"))
    return EncoderFiles(
        config, weights, tokenizer, prompt, first, most, lowercases, modes == "mean"
    )


def _is_bert(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and not config.get("auto_map")
        and not any("ForSequenceClassification" in x for x in config.get("architectures") or ())
    )


def _finder(source: str) -> Callable[[str], Path | None]:
    """From a file's name to its path, or to None if the model has no such file."""
    if (folder := Path(source).expanduser()).is_dir():
        return lambda name: folder / name if (folder / name).is_file() else None
    # The cache keeps a file in a folder that is named after its commit.
    commit = download(source, "config.json", REVISIONS.get(source), _REMEDY).parent.name

    return lambda name: download_if_any(source, name, commit, _REMEDY)
