"""Keeping rows that a model has learnt out of its scores, or else saying that they are in."""

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import warn
from tiercnn.storage import seen_texts
from tiercnn.storage.model_file import SEEN_TEXTS, StoredModel
from tiercnn.storage.tensor_file import Tensors
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.split import text_keys

_LEAST_SHARE = 0.02


def surely_unseen(base: StoredModel | None, keys: Array) -> Array:
    """Marks the rows that may be held out. All, if the --from model cannot tell."""
    if base and SEEN_TEXTS in base.tensors:
        return ~seen_texts.may_have_seen(base.tensors[SEEN_TEXTS], keys)
    return np.ones(len(keys), bool)


def seen_tensors(base: StoredModel | None, keys: Array) -> Tensors:
    """Nothing if an earlier model's texts are unknown, as that would vouch for them as unseen."""
    if base and SEEN_TEXTS not in base.tensors:
        return {}
    return {SEEN_TEXTS: seen_texts.marked(keys, base.tensors[SEEN_TEXTS] if base else None)}


def doubt_of_rows(model: StoredModel, rows: Examples, name: str) -> str | None:
    """Why a score of these rows may be inflated by what a model has learnt."""
    if SEEN_TEXTS in model.tensors:
        return _seen(model, text_keys(rows.texts), name)
    is_same = model.manifest.training.get("data_sha256") == rows.sha256()
    return f"{name} was trained on these rows" if is_same else None


def _seen(model: StoredModel, keys: Array, name: str) -> str | None:
    share = seen_texts.seen_share(model.tensors[SEEN_TEXTS], keys)
    return f"{name} was trained on about {share:.0%} of these texts" if share else None


def doubt_of_base(base: StoredModel | None, keys: Array) -> str | None:
    if base and SEEN_TEXTS not in base.tensors:
        return "the --from model may have been trained on these rows"
    return _seen(base, keys, "the --from model") if base else None


def doubt_of_validation(
    base: StoredModel | None, keys: Array, held: Array, given: Examples | None
) -> str | None:
    """`keys` are of the training rows, and `held` marks those held out unless some are `given`."""
    scored = text_keys(given.texts) if given else keys[held]
    doubt = doubt_of_base(base, scored) if len(scored) else None
    if given and (share := np.isin(scored, keys).mean()) >= _LEAST_SHARE:
        doubt = f"{share:.0%} of these rows are among the training texts"
    if doubt:
        warn(f"The validation scores may be inflated: {doubt}.")
    return doubt
