"""From what a user chose to a run's whole settings, for each way that a run can start."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.model_file import StoredModel, read_model
from tiercnn.settings import Settings, choose_settings, with_recipe

_OF_SENTENCE_TIER = "vectors", "dimensions", "lowercase", "widths", "filters"
_BUILT_IN = (
    *("vectors", "dimensions", "lowercase", "language", "tiers", "activation"),
    *("widths", "filters", "paragraph_widths", "paragraph_filters"),
    *("recipe", "sentence_tier", "extra_dimensions"),
)
_FOR_ONE_RUN = "epochs", "seed", "device"


def settings_for(chosen: Mapping[str, Any]) -> Settings:
    """Complete the user's choices from their recipe, and from the sentence tier if there is one."""
    if "sentence_tier" not in chosen:
        settings = with_recipe(chosen)
        if settings.recipe == "kim" and settings.variant != "rand" and "vectors" not in chosen:
            announce(
                "Using the default subword vectors. For Kim's, give --vectors a word2vec file."
            )
        return settings
    if chosen.get("variant") not in (None, "static", "non-static"):
        raise TiercnnError("With --sentence-tier, --variant must be static or non-static.")
    stored = read_model(Path(chosen["sentence_tier"])).manifest.settings
    own = choose_settings({name: stored.get(name) for name in (*_OF_SENTENCE_TIER, "language")})
    if ignored := [k for k in _OF_SENTENCE_TIER if k in chosen and chosen[k] != own.get(k)]:
        warn(f"The sentence tier brings its own {listing(ignored)}, so yours go unused.")
    return with_recipe(
        {**chosen, **own, "language": chosen.get("language", own.get("language", "en"))}
    )


def continued_settings(model: StoredModel, chosen: Mapping[str, Any]) -> Settings:
    """The model's own settings, under those that the user chose."""
    names = {setting.name for setting in fields(Settings)} - set(_FOR_ONE_RUN)
    own = choose_settings({k: v for k, v in model.manifest.settings.items() if k in names})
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
    return with_recipe({**own, **chosen})


def pretraining_settings(chosen: Mapping[str, Any]) -> Settings:
    """Chen et al.'s sentence tier is Kim's network."""
    recipe = {"recipe": "kim"} if chosen.get("recipe") == "chen" else {}
    return with_recipe({**chosen, **recipe, "tiers": 1})
