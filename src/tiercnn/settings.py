"""Every training setting, and the recipes."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tiercnn import setting_rules as rules
from tiercnn.errors import TiercnnError

ENGLISH_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_VECTORS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_VARIANTS = "non-static", "static", "rand", "multichannel", "unknown-only", "extended"


def _setting(default: Any, rule: rules.Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    """docs/settings.md describes each. The defaults are the default recipe."""

    recipe: str = _setting("default", rules.one_of("default", "kim", "chen"))
    seed: int = _setting(0, rules.whole(0, 2**63 - 1))

    vectors: str = _setting(ENGLISH_VECTORS, rules.name)
    dimensions: int = _setting(256, rules.whole(1, 4096))
    lowercase: bool = _setting(True, rules.flag)
    variant: str = _setting("non-static", rules.one_of(*_VARIANTS))
    extra_dimensions: int = _setting(50, rules.whole(1, 4096))
    extra_words: int = _setting(100_000, rules.whole(0, 10_000_000))
    vector_norm: float = _setting(3.0, rules.not_negative)
    unknown_words: str = _setting("random", rules.one_of("random", "parts"))
    unknown_range: float | None = _setting(
        None, rules.number("from 0 to 100", lambda x: 0 <= x <= 100)
    )
    language: str = _setting("en", rules.name)

    tiers: int | str = _setting("auto", rules.one_of("auto", 1, 2))
    widths: tuple[int, ...] = _setting((1, 2, 3), rules.widths)
    filters: int | None = _setting(None, rules.whole(1, 4096))
    paragraph_widths: tuple[int, ...] = _setting((1, 2), rules.widths)
    paragraph_filters: int = _setting(64, rules.whole(1, 4096))
    activation: str = _setting("relu", rules.one_of("relu", "tanh", "hard-tanh"))
    sentence_tier: str | None = _setting(None, rules.name)
    sentence_training: str = _setting("joint", rules.one_of("joint", "frozen", "vectors"))
    classifier: str = _setting("softmax", rules.one_of("softmax", "liblinear"))

    epochs: int | None = _setting(None, rules.whole(1, 100_000))
    patience: int | None = _setting(None, rules.whole(1, 100_000))
    batch_size: int | None = _setting(None, rules.whole(1, 100_000))
    optimizer: str = _setting("adam", rules.one_of("adam", "adadelta", "adagrad"))
    learning_rate: float | None = _setting(None, rules.positive)
    word_rate: float = _setting(0.15, rules.positive)
    dropout: float = _setting(0.3, rules.share)
    sentence_dropout: float = _setting(0.1, rules.share)
    token_dropout: float = _setting(0.1, rules.share)
    label_smoothing: float = _setting(0.05, rules.share)
    adversarial_step: float | None = _setting(None, rules.not_negative)
    sentence_loss: float = _setting(2.0, rules.not_negative)
    precision: str = _setting("int8", rules.one_of("int8", "float32"))
    max_norm: float = _setting(0.0, rules.not_negative)

    class_weight: str | dict[Any, float] | None = _setting(None, rules.class_weight)
    validation_share: float = _setting(0.1, rules.share)
    final_pass: bool = _setting(True, rules.flag)

    device: str = _setting("cpu", rules.one_of("cpu", "cuda", "mps", "torch-cpu"))
    sync_steps: int = _setting(8, rules.whole(1, 100_000))


_KIM: dict[str, Any] = {
    "tiers": 1,
    "dimensions": 300,
    "vector_norm": 0.0,
    "widths": (3, 4, 5),
    "filters": 100,
    "epochs": 25,
    "batch_size": 50,
    "optimizer": "adadelta",
    "word_rate": 1.0,
    "dropout": 0.5,
    "sentence_dropout": 0.0,
    "token_dropout": 0.0,
    "label_smoothing": 0.0,
    "adversarial_step": 0.0,
    "sentence_loss": 0.0,
    "precision": "float32",
    "max_norm": 3.0,
    "final_pass": False,
}
_CHEN = _KIM | {
    "tiers": 2,
    "paragraph_widths": (3, 4, 5),
    "paragraph_filters": 100,
    "sentence_training": "frozen",
    "classifier": "liblinear",
}
_RECIPES = {"default": {}, "kim": _KIM, "chen": _CHEN}
_RULES: dict[str, rules.Rule] = {
    setting.name: setting.metadata["rule"] for setting in fields(Settings)
}


def choose_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The checked values that the user gave. Later layers win; None gives no value."""
    chosen = {}
    for layer in layers:
        for name, value in layer.items():
            if name not in _RULES:
                close = difflib.get_close_matches(str(name), _RULES, 1)
                remedy = f"Did you mean {close[0]!r}?" if close else f"Use: {', '.join(_RULES)}."
                raise TiercnnError(f"There is no setting {name!r}. {remedy}")
            if value is None:
                continue
            try:
                chosen[name] = _RULES[name](value)
            except ValueError as expected:
                raise TiercnnError(f"{name} must be {expected}, not {value!r}.") from None
    return chosen


def with_recipe(chosen: Mapping[str, Any]) -> Settings:
    """Complete the chosen values from their recipe."""
    settings = Settings(**{**_RECIPES[chosen.get("recipe", "default")], **chosen})
    if settings.sentence_tier is None and settings.sentence_training != "joint":
        raise TiercnnError(
            "This recipe builds on a trained sentence tier. Give --sentence-tier a model from "
            "`tiercnn pretrain`, or one trained on labelled sentences."
        )
    if settings.sentence_tier and chosen.get("tiers") == 1:
        raise TiercnnError("--sentence-tier makes a two-tier model. Leave out --tiers 1.")
    return settings


def read_config(path: Path) -> dict[str, Any]:
    try:
        return choose_settings(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise TiercnnError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except TiercnnError as error:
        raise TiercnnError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise TiercnnError(f"{path} is not UTF-8 TOML, such as `epochs = 5`: {error}") from error
