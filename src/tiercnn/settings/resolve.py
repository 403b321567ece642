"""The one place where a setting gets its value.

`requested_settings` lays the user's choices over an earlier model's and the recipe's. It needs no
data, so mistakes are found before any is read. `resolved_settings` adds what follows the data.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.settings.schema import TYPES, Settings, check_settings
from tiercnn.storage.model_file import StoredModel, read_model

Choices = Mapping[str, Any]  # from `check_settings`

_OF_SENTENCE_TIER = "vectors", "dimensions", "lowercase", "widths", "filters"
_BUILT_IN = (
    *("vectors", "dimensions", "lowercase", "boundaries", "language", "tiers", "activation"),
    *("widths", "filters", "paragraph_widths", "paragraph_filters"),
    *("recipe", "sentence_tier", "extra_dimensions"),
)
_NOT_INHERITED = "epochs", "seed", "device", "teacher", "task"

_RATES = {"adam": 0.002, "adadelta": 1.0, "adagrad": 0.02}
_SENTENCES_FOR_TWO_TIERS = 1.8
_SMALLEST_BATCH, _LARGEST_BATCH = 50, 128
_STEPS_AN_EPOCH = 75  # between those two
_SMALLEST_SHARE, _MOST_ROWS_FOR_RATE = 32, 512  # with several workers
_LARGEST_ON_DEVICE = 1024  # a GPU needs such batches, and large data can spare the steps
_MANY_LABELS = 50  # from here on, more filters and more epochs pay
_ADVERSARIAL_STEP = 0.1
_MOST_ADVERSARIAL_ROWS = 200_000  # it doubles the time, and guards against overfitting few rows


# Where each recipe differs from the defaults of `Settings`.
_KIM: dict[str, Any] = {
    "tiers": 1,
    "boundaries": "sentencex",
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
    "noise": False,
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
RECIPES = {"default": {}, "kim": _KIM, "chen": _CHEN}


class DataSize(NamedTuple):
    rows: int  # without the validation rows
    labels: int
    labels_with_rows: int
    sentences: float = 1.0  # of a text, on average


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings(Settings):
    """Settings with nothing left to follow the data. `resolved_settings` makes them."""

    tiers: Literal[1, 2]
    filters: int
    epochs: int
    batch_size: int  # of each worker
    learning_rate: float
    adversarial_step: float


def requested_settings(
    chosen: Choices, base: StoredModel | None = None, pretraining: bool = False
) -> Settings:
    """`chosen` over the settings of `base` (the --from model) or a sentence tier, and a recipe."""
    is_random = chosen.get("variant") == "rand"
    if pretraining:  # Chen et al.'s sentence tier is Kim's network
        recipe = {"recipe": "kim"} if chosen.get("recipe") == "chen" else {}
        chosen = {**chosen, **recipe, "tiers": 1, "teacher": "none", "task": "auto"}
    elif base:
        chosen = _over_base(chosen, base)
    elif "sentence_tier" in chosen:
        chosen = _over_sentence_tier(chosen)
    elif chosen.get("recipe") == "kim" and "vectors" not in chosen and not is_random:
        announce("Using the default subword vectors. For Kim's, give --vectors a word2vec file.")
    values = {**RECIPES[chosen.get("recipe", "default")], **chosen}
    if values.get("language", "en") != "en":  # only sentencex has a use for it
        values.setdefault("boundaries", "sentencex")
    if "sentence_tier" in values:
        if chosen.get("tiers") == 1:
            raise TiercnnError("--sentence-tier makes a two-tier model. Leave out --tiers 1.")
        values["tiers"] = 2
    elif values.get("sentence_training", "joint") != "joint":
        raise TiercnnError(
            "This recipe builds on a trained sentence tier. Give --sentence-tier a model from "
            "`tiercnn pretrain`, or one trained on labelled sentences."
        )
    return Settings(**values)


def resolved_settings(settings: Settings, data: DataSize, workers: int = 1) -> ResolvedSettings:
    """Give a value to each setting that was left at None or "auto"."""
    rows = data.rows
    # Rows seen grow with the square root of the rows: 6 epochs on 20,000, and 57 on 200.
    epochs = round((800 if data.labels < _MANY_LABELS else 1200) / math.sqrt(rows))
    smallest = _SMALLEST_BATCH if workers == 1 else _SMALLEST_SHARE
    batch_size = min(max(rows // (workers * _STEPS_AN_EPOCH), smallest), _LARGEST_BATCH)
    if settings.device != "cpu":
        batch_size = min(max(rows // (2 * _STEPS_AN_EPOCH), batch_size), _LARGEST_ON_DEVICE)
    batch_size = settings.batch_size or batch_size
    rate = _RATES[settings.optimizer]
    if settings.optimizer == "adam":
        # Averaged workers move only as far as one does, so their rate follows all their rows.
        together = min(min(batch_size, _LARGEST_BATCH) * workers, _MOST_ROWS_FOR_RATE)
        rate *= (together / _SMALLEST_BATCH) ** 0.75
    is_adversarial = rows <= _MOST_ADVERSARIAL_ROWS
    from_data: dict[str, Any] = {
        "tiers": 2 if data.sentences >= _SENTENCES_FOR_TWO_TIERS else 1,
        "filters": 128 if data.labels_with_rows < _MANY_LABELS else 256,
        "epochs": min(max(epochs, 2), 100),
        "batch_size": batch_size,
        "learning_rate": rate,
        "adversarial_step": _ADVERSARIAL_STEP if is_adversarial else 0.0,
    }
    unset = {k: v for k, v in from_data.items() if getattr(settings, k) in (None, "auto")}
    return ResolvedSettings(**vars(settings) | unset)


def _over_sentence_tier(chosen: Choices) -> Choices:
    if chosen.get("variant") not in (None, "static", "non-static"):
        raise TiercnnError("With --sentence-tier, --variant must be static or non-static.")
    model = read_model(Path(chosen["sentence_tier"]))
    stored = model.manifest.settings
    own = check_settings({name: stored.get(name) for name in _OF_SENTENCE_TIER})
    if ignored := [k for k in _OF_SENTENCE_TIER if k in chosen and chosen[k] != own.get(k)]:
        warn(f"The sentence tier brings its own {listing(ignored)}, so yours go unused.")
    return check_settings(
        {"language": stored.get("language"), "boundaries": model.boundaries}, chosen, own
    )


def _over_base(chosen: Choices, base: StoredModel) -> Choices:
    inherited = TYPES.keys() - _NOT_INHERITED
    own = check_settings({k: v for k, v in base.manifest.settings.items() if k in inherited})
    own["boundaries"] = base.boundaries
    for name in _BUILT_IN:
        if chosen.get(name, "auto") not in ("auto", own.get(name)):
            raise TiercnnError(
                f"With --from, {name} stays as the model has it ({own.get(name)}). "
                f"Leave {name} out, or train a new model."
            )
    if chosen.get("variant") not in (None, own.get("variant"), "static", "non-static"):
        raise TiercnnError("With --from, --variant can change only to static or non-static.")
    if "optimizer" in chosen:  # a rate does not carry over from one rule to another
        own.pop("learning_rate", None)
    teacher = "none" if chosen.get("teacher", "auto") == "auto" else chosen["teacher"]
    kept = {"tiers": len(base.manifest.tiers), "vectors": own.get("vectors", "random")}
    return {**own, **chosen, **kept, "teacher": teacher}
