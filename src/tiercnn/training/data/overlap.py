"""Keeping rows that a model has learnt out of its scores, or else saying that they are in."""

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import counted, warn
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.seen_texts import SeenTexts
from tiercnn.storage.tensor_file import Tensors
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import text_keys


def surely_unseen(base: StoredModel | None, keys: Array) -> Array:
    """Marks the rows that may be held out. All, if the --from model cannot tell."""
    return ~base.seen.may_hold(keys) if base and base.seen else np.ones(len(keys), bool)


def unlearnt_rows(given: Examples, keys: Array, base: StoredModel | None) -> Examples | None:
    """The rows of `given` whose text is not one of `keys`, nor one that `base` has learnt."""
    own = text_keys(given.texts)
    is_new = ~np.isin(own, keys)
    if base and base.seen and base.seen.share_of(own[is_new]):
        is_new &= surely_unseen(base, own)
    if not is_new.any():
        warn("Every row of the validation data is a training text too, so it goes unused.")
        return None
    if learnt := int((~is_new).sum()):
        warn(f"Left {counted(learnt, 'row')} out of validation, as training has the same text.")
    return given.subset(is_new) if learnt else given


def seen_tensors(base: StoredModel | None, keys: Array) -> Tensors:
    """Nothing if an earlier model's texts are unknown, as that would vouch for them as unseen."""
    if not base:
        return SeenTexts.of(keys).tensors()
    return base.seen.extended(keys).tensors() if base.seen else {}


def doubt_of_rows(model: StoredModel, rows: Examples, name: str) -> str | None:
    """Why a score of these rows may be inflated by what a model has learnt."""
    if model.seen:
        return _seen(model.seen, text_keys(rows.texts), name)
    is_same = model.manifest.training.get("data_sha256") == rows.sha256()
    return f"{name} was trained on these rows" if is_same else None


def _seen(seen: SeenTexts, keys: Array, name: str) -> str | None:
    share = seen.share_of(keys)
    return f"{name} was trained on about {share:.0%} of these texts" if share else None


def doubt_of_base(base: StoredModel | None, keys: Array) -> str | None:
    if not base or not len(keys):
        return None
    if not base.seen:
        return "the --from model may have been trained on these rows"
    return _seen(base.seen, keys, "the --from model")
