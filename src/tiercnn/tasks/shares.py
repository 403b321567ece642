"""How common each class is: telling a model so, and finding it out from a model's answers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, listing
from tiercnn.readers.labels.spellings import respeller
from tiercnn.tasks.metrics import Z_95, wilson
from tiercnn.tasks.targets import Label

_LEAST_GAP = 0.02  # between a label's mean probability in its own rows and in others
_ROWS_OF_DOUBT = 3  # a sample's fit is trusted by so many rows of the rarer side less


class Estimates(NamedTuple):
    """Each is (labels,). `low` and `high` bound a 95% interval."""

    share: Array
    low: Array
    high: Array


def stated_shares(
    setting: Mapping[Any, float], labels: Sequence[Label], counts: Array, exclusive: bool
) -> Array:
    """(labels,). Unnamed ones share the rest as their `counts` do, or are NaN if none compete."""
    respelled, shares = respeller(labels, {}), np.full(len(labels), np.nan)
    named = [respelled(str(label)) for label in setting]
    if unknown := [label for label in named if label not in labels]:
        raise TiercnnError(
            f"--class-shares names {listing(unknown)}, but the labels are {listing(labels)}."
        )
    if len(set(named)) < len(named):
        raise TiercnnError(f"--class-shares names one label twice, among {listing(setting)}.")
    shares[list(map(labels.index, named))] = list(setting.values())
    if not exclusive:
        return shares
    rest, is_other = 1 - np.nansum(shares), np.isnan(shares)
    if rest < 1e-9 if is_other.any() else abs(rest) > 0.02:
        raise TiercnnError(
            f"The shares of --class-shares sum to {1 - rest:.4g}. They must sum to 1 if they name "
            "every class, and otherwise to less."
        )
    others = counts[is_other].clip(min=1)
    shares[is_other] = rest * others / others.sum()
    return np.asarray(shares / shares.sum())


def factors_for(
    probabilities: Floats, shares: Array, rounds: int = 100, pull: float = 1.0
) -> Array:
    """What to multiply each label's odds by, so that their mean probabilities are `shares`.

    This is Sinkhorn's iteration. A `pull` under 1 stops short of them.
    """
    factors: Array = np.ones(len(shares), probabilities.dtype)
    for _ in range(rounds):
        found = probabilities.T @ (1 / (probabilities @ factors)) / len(probabilities)
        factors = ((found / shares + 1e-4) ** -pull).astype(probabilities.dtype)
    return factors


def rates_of(probabilities: Array, truth: Array, known: Array) -> Floats:
    """(labels, 2, 3): in rows without and with each label, the count, mean and variance of its
    probability. The arguments are (rows, labels), and `known` marks where the truth is.
    """
    sides = []
    for usual, weights in enumerate([(1 - truth) * known, truth]):
        count = weights.sum(axis=0) + 1e-6
        mean = ((weights * probabilities).sum(axis=0) + 1e-6 * usual) / count
        # As if one row were off by a half, or a few flawless rows would claim certainty.
        variance = ((weights * (probabilities - mean) ** 2).sum(axis=0) + 0.25) / count
        sides.append([count, mean, variance])
    return np.array(sides, np.float32).transpose(2, 0, 1).copy()


def adjusted(means: Array, rows: int, rates: Floats) -> Estimates:
    """From a corpus's mean probabilities. It assumes that each class's texts are as in `rates`."""
    (others, floor, spread), (own, ceiling, own_spread) = rates.astype(float).transpose(1, 2, 0)
    tells = (gap := ceiling - floor) > _LEAST_GAP
    raw = np.where(tells, (means - floor) / gap.clip(min=_LEAST_GAP), means)
    share = raw.clip(0, 1)
    variance = (1 - share) ** 2 * spread / others + share**2 * own_spread / own
    variance += ((1 - share) * spread + share * own_spread) / rows
    margin = np.where(tells, Z_95 * variance**0.5 / gap.clip(min=_LEAST_GAP), 1)
    return Estimates(share, (share - margin).clip(0, 1), (share + margin).clip(0, 1))


def with_sample(means: Array, rows: int, probabilities: Array, truth: Array) -> Estimates:
    """Prediction-powered inference: a random sample's shares, corrected by regression.

    The interval is Wilson's, for the larger sample that would be as exact without a model.
    """
    count, own = len(truth), truth.mean(axis=0)
    deviations = probabilities - probabilities.mean(axis=0)
    covariance, variance = (deviations * truth).mean(axis=0), deviations.var(axis=0) + 1e-12
    rarer = count * np.minimum(own, 1 - own)
    trust = rarer / (rarer + _ROWS_OF_DOUBT) * max(1 - count / rows, 0)
    slope = covariance.clip(min=0) / variance
    share = (own + trust * slope * (means - probabilities.mean(axis=0))).clip(0, 1)
    explained = trust * slope * covariance / (own * (1 - own) + 1e-12)
    ends = [wilson(x, count / (1 - part)) for x, part in zip(share, explained, strict=True)]
    return Estimates(share, *np.array(ends, float).T)
