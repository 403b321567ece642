"""Every setting's type, range and default. msgspec checks a user's values against the types."""

import difflib
import os
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec
from msgspec import Meta

from tiercnn.errors import TiercnnError, listing

ENGLISH_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_VECTORS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"  # it teaches beside the model of the English vectors


def _whole(least: int, most: int) -> Meta:
    return Meta(ge=least, le=most, description=f"a whole number from {least:,} to {most:,}")


# A description completes the error message "NAME must be ...".
Size = Annotated[int, _whole(1, 4096)]
Count = Annotated[int, _whole(1, 100_000)]
Share = Annotated[
    float, Meta(ge=0, lt=1, description="a number from 0 up to, but not including, 1")
]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max, description="a number above 0")]
NotNegative = Annotated[
    float, Meta(ge=0, le=sys.float_info.max, description="0 or a number above it")
]
Range = Annotated[float, Meta(ge=0, le=100, description="from 0 to 100")]
Flag = Annotated[bool, Meta(description="true or false")]
Name = Annotated[str, Meta(min_length=1, description="a name")]
Widths = Annotated[
    tuple[Annotated[int, _whole(1, 64)], ...],
    Meta(min_length=1, description="a list of whole numbers from 1 to 64, such as [3, 4, 5]"),
]
ClassWeight = Annotated[
    Literal["balanced"] | dict[Any, Positive],
    Meta(description="'balanced', or a table from label to a weight above 0"),
]
ClassShares = Annotated[
    dict[Any, Annotated[float, Meta(gt=0, lt=1)]],
    Meta(description="a table from label to a share above 0 and below 1"),
]
Variant = Literal["non-static", "static", "rand", "multichannel", "unknown-only", "extended"]


@dataclass(frozen=True)
class WordSettings:
    """The settings that `vectors` needs to build the word vectors."""

    vectors: Name = "auto"
    dimensions: Size = 256
    lowercase: Flag = True
    boundaries: Literal["rule", "sentencex"] = "rule"
    variant: Variant = "non-static"
    extra_dimensions: Size = 50
    extra_words: Annotated[int, _whole(0, 10_000_000)] | None = None
    vector_norm: NotNegative = 3.0
    unknown_words: Literal["random", "parts"] = "random"
    unknown_range: Range | None = None

    @property
    def hides_rare_tokens(self) -> bool:
        """Whether a token that one training text alone holds must leave no trace in the model."""
        return False


@dataclass(frozen=True)
class Settings(WordSettings):
    """docs/settings.md describes each. The defaults are the default recipe."""

    recipe: Literal["default", "kim", "chen"] = "default"
    task: Literal["auto", "classification", "multi-label", "regression"] = "auto"
    seed: Annotated[int, _whole(0, 2**63 - 1)] = 0
    language: Name = "en"

    tiers: Literal["auto", 1, 2] = "auto"
    widths: Widths = (1, 2, 3)
    filters: Size | None = None
    paragraph_widths: Widths = (1, 2)
    paragraph_filters: Size = 64
    activation: Literal["relu", "tanh", "hard-tanh"] = "relu"
    sentence_tier: Name | None = None
    sentence_training: Literal["joint", "frozen", "vectors"] = "joint"
    classifier: Literal["softmax", "liblinear"] = "softmax"

    epochs: Count | None = None
    patience: Count | None = None
    batch_size: Count | None = None
    optimizer: Literal["adam", "adadelta", "adagrad"] = "adam"
    learning_rate: Positive | None = None
    word_rate: Positive = 0.15
    dropout: Share = 0.3
    sentence_dropout: Share = 0.1
    token_dropout: Share = 0.1
    noise: Flag = True
    label_smoothing: Share = 0.05
    adversarial_step: NotNegative | None = None
    sentence_loss: NotNegative = 2.0
    precision: Literal["int8", "float32"] = "int8"
    max_norm: NotNegative = 0.0

    class_weight: ClassWeight | None = None
    class_shares: ClassShares | None = None
    validation_share: Share | None = None
    final_pass: Flag = True

    teacher: Name = "auto"
    teacher_texts: Annotated[int, _whole(100, 100_000)] = 30_000

    device: Literal["cpu", "cuda", "mps", "torch-cpu"] = "cpu"
    sync_steps: Count = 8

    @property
    def held_share(self) -> float:
        """Left unset, it is a tenth, unless a teacher needs every row."""
        return 0.1 if self.validation_share is None else self.validation_share

    @property
    def hides_rare_tokens(self) -> bool:
        return self.recipe == "default"


TYPES = get_type_hints(Settings, include_extras=True)


def check_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The given values, checked and as plain types. Later layers win, and None is no value."""
    chosen = {}
    for name, value in (item for layer in layers for item in layer.items()):
        if name not in TYPES:
            close = difflib.get_close_matches(str(name), TYPES, 1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Use: {', '.join(TYPES)}."
            raise TiercnnError(f"There is no setting {name!r}. {remedy}")
        if value is not None:
            chosen[name] = _checked(name, value)
    return chosen


def _checked(name: str, value: Any) -> Any:
    kind = TYPES[name]
    kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
    try:
        given = [value] if kind is Widths and not isinstance(value, Iterable) else value
        return msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), kind, strict=False)
    except (msgspec.ValidationError, TypeError):
        last = get_args(kind)[-1]
        wanted = last.description if isinstance(last, Meta) else f"one of {listing(get_args(kind))}"
        raise TiercnnError(f"{name} must be {wanted}, not {value!r}.") from None


def _plain(value: Any) -> Any:
    """A NumPy value, a path or another collection as the built-in type that it stands for."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return dict(value) if isinstance(value, Mapping) else list(value)


def read_config(path: Path) -> dict[str, Any]:
    try:
        return check_settings(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise TiercnnError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except TiercnnError as error:
        raise TiercnnError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise TiercnnError(f"{path} is not UTF-8 TOML, such as `epochs = 5`: {error}") from error
