"""Every training setting, the recipes, and the checks on their values."""

import difflib
import math
import numbers
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError, listing

ENGLISH_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_VECTORS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_VARIANTS = "non-static", "static", "rand", "multichannel", "unknown-only", "extended"

# A rule returns the value in its plain form, or raises ValueError with what it expected.
Rule = Callable[[Any], Any]


def _whole(least: int, most: int) -> Rule:
    def rule(value: Any) -> int:
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not is_whole or not least <= value <= most:
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return int(value)

    return rule


def _number(expected: str, accepts: Callable[[float], bool]) -> Rule:
    def rule(value: Any) -> float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or not math.isfinite(value) or not accepts(value):
            raise ValueError(expected)
        return float(value)

    return rule


_share = _number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1)
_positive = _number("a number above 0", lambda value: value > 0)
_not_negative = _number("0 or a number above it", lambda value: value >= 0)


def _one_of(*choices: object) -> Rule:
    def rule(value: Any) -> object:
        for choice in choices:
            if str(value) == str(choice):
                return choice
        raise ValueError(f"one of {listing(choices)}")

    return rule


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("true or false")
    return bool(value)


def _name(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("a name")
    return os.fspath(value)


def _widths(value: Any) -> tuple[int, ...]:
    widths = tuple(value) if isinstance(value, Iterable) else (value,)
    try:
        return tuple(map(_whole(1, 64), widths or [None]))
    except ValueError:
        raise ValueError("a list of whole numbers from 1 to 64, such as [3, 4, 5]") from None


def _class_weight(value: Any) -> str | dict[Any, float]:
    if isinstance(value, Mapping):
        try:
            # NumPy's scalars become plain ones, which JSON can hold.
            plain = (label.item() if hasattr(label, "item") else label for label in value)
            return dict(zip(plain, map(_positive, value.values()), strict=True))
        except ValueError:
            pass
    elif isinstance(value, str) and value == "balanced":
        return value
    raise ValueError("'balanced', or a table from label to a weight above 0")


def _setting(default: Any, rule: Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    """docs/settings.md describes each. The defaults are the default recipe."""

    recipe: str = _setting("default", _one_of("default", "kim", "chen"))
    seed: int = _setting(0, _whole(0, 2**63 - 1))

    vectors: str = _setting(ENGLISH_VECTORS, _name)
    dimensions: int = _setting(256, _whole(1, 4096))
    lowercase: bool = _setting(True, _flag)
    variant: str = _setting("non-static", _one_of(*_VARIANTS))
    extra_dimensions: int = _setting(50, _whole(1, 4096))
    extra_words: int = _setting(100_000, _whole(0, 10_000_000))
    vector_norm: float = _setting(3.0, _not_negative)
    unknown_words: str = _setting("random", _one_of("random", "parts"))
    unknown_range: float | None = _setting(None, _number("from 0 to 100", lambda x: 0 <= x <= 100))
    language: str = _setting("en", _name)

    tiers: int | str = _setting("auto", _one_of("auto", 1, 2))
    widths: tuple[int, ...] = _setting((1, 2, 3), _widths)
    filters: int | None = _setting(None, _whole(1, 4096))
    paragraph_widths: tuple[int, ...] = _setting((1, 2), _widths)
    paragraph_filters: int = _setting(64, _whole(1, 4096))
    activation: str = _setting("relu", _one_of("relu", "tanh", "hard-tanh"))
    sentence_tier: str | None = _setting(None, _name)
    sentence_training: str = _setting("joint", _one_of("joint", "frozen", "vectors"))
    classifier: str = _setting("softmax", _one_of("softmax", "liblinear"))

    epochs: int | None = _setting(None, _whole(1, 100_000))
    patience: int | None = _setting(None, _whole(1, 100_000))
    batch_size: int | None = _setting(None, _whole(1, 100_000))
    optimizer: str = _setting("adam", _one_of("adam", "adadelta", "adagrad"))
    learning_rate: float | None = _setting(None, _positive)
    word_rate: float = _setting(0.15, _positive)
    dropout: float = _setting(0.3, _share)
    sentence_dropout: float = _setting(0.1, _share)
    token_dropout: float = _setting(0.1, _share)
    label_smoothing: float = _setting(0.05, _share)
    adversarial_step: float | None = _setting(None, _not_negative)
    sentence_loss: float = _setting(2.0, _not_negative)
    precision: str = _setting("int8", _one_of("int8", "float32"))
    max_norm: float = _setting(0.0, _not_negative)

    class_weight: str | dict[Any, float] | None = _setting(None, _class_weight)
    validation_share: float = _setting(0.1, _share)
    final_pass: bool = _setting(True, _flag)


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
_RULES: dict[str, Rule] = {setting.name: setting.metadata["rule"] for setting in fields(Settings)}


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
