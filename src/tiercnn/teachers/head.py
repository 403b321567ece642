"""A classifier on frozen encoders' vectors. The labelled rows decide what goes into it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.network.activations import softmax
from tiercnn.teachers import ridge
from tiercnn.teachers.models import Vectors
from tiercnn.teachers.problem import Problem
from tiercnn.teachers.self_training import SelfTraining, margin

NO_ROWS = np.empty(0, int)

# Each is a mix of views that suits some kind of class. With one encoder, tone and topic are one.
MIXES: list[dict[str, float]] = [
    {"tone": 1},  # sentiment, which cuts across clusters
    {"tone": 0.25, "topic": 0.25, "neighbours": 0.5},  # topics and intents
    {"tone": 0.5, "first": 0.5},  # the form of a text, such as a question's type
    {"words": 1},  # codes and jargon, which mean nothing to an encoder
]
TRUST_IN_EVIDENCE = 0.5  # an option's weight is exp(-this * its loss)
HEAD_START = 4.0  # in the loss, for the first of some options: it is the likeliest on few rows
ROWS_FOR_NAMES = 50  # about so many labelled rows say as much as the names
FEWEST_IN_POOL, _FEWEST_A_CLASS = 200, 5  # for unlabelled texts to show clusters


class Head:
    def __init__(self, problem: Problem, vectors: Sequence[Vectors]) -> None:
        """`vectors` are each encoder's, for all the texts of the problem."""
        self._problem, real = problem, slice(problem.pool.stop)
        fewest = max(FEWEST_IN_POOL, _FEWEST_A_CLASS * problem.targets.shape[1])
        has_pool = problem.unlabelled >= fewest
        dense = [ridge.centred(each.whole, real) for each in vectors]
        joined = unit_length(np.hstack(dense))
        near = ridge.smoothed_by_neighbours(joined, problem.pool) if has_pool else joined
        views = {"tone": dense[0], "topic": dense[-1], "neighbours": near}
        views |= {"first": ridge.centred(vectors[0].first, real)}
        views |= {"words": ridge.word_counts(problem.texts)}

        self.shares = self._shares(views) if problem.has_evidence else MIXES[1]
        self._ridge = self._fitted(views, self.shares, len(problem.texts))
        self._typical = problem.pool if has_pool else slice(problem.pool.start, None)
        self._unit = margin(self._ridge.scores(NO_ROWS)[self._typical])
        self._likeness = self._likeness_to_names(vectors, joined + near)

        # (labelled rows, labels): each row's scores, by a classifier that did not see its fold.
        held = problem.held_out_scores(lambda x: self._ridge.scores(x, problem.labelled))
        self._refit, self.names_weight, self.self_training = None, 0.0, 0.0
        named = held / self._unit + self._likeness[: problem.labelled]
        self.names_weight = self._weights([named, held])[0]
        self.held_out = held / self._unit + self.names_weight * self._likeness[: problem.labelled]
        if has_pool and problem.task.exclusive:
            features = _features(views, self.shares)
            self._refit = SelfTraining(features, views["words"], problem.pool)
            self.held_out /= margin(self._first_scores(NO_ROWS)[problem.pool])
            trained = problem.held_out_scores(lambda x: self._self_trained(x, problem.labelled))
            self.self_training = self._weights([trained, self.held_out])[0]
            self.held_out += self.self_training * (trained - self.held_out)
        else:
            self.held_out /= margin(self._first_scores(NO_ROWS)[self._typical])

    def scores(self, left_out: Array = NO_ROWS) -> Floats:
        """(texts, labels), in margins, by the classifier that never saw the rows `left_out`."""
        scores = self._first_scores(left_out)
        scores /= margin(scores[self._typical])
        if self._refit:
            scores += self.self_training * (self._self_trained(left_out, len(scores)) - scores)
        return scores

    def _first_scores(self, left_out: Array, rows: int | None = None) -> Floats:
        scores = self._ridge.scores(left_out, rows) / self._unit
        return np.asarray(scores + self.names_weight * self._likeness[:rows], np.float32)

    def _self_trained(self, left_out: Array, rows: int) -> Floats:
        assert self._refit
        problem, known = self._problem, np.setdiff1d(np.arange(self._problem.labelled), left_out)
        first = self._first_scores(left_out, max(rows, problem.pool.stop))
        return self._refit.scores(first, known, problem.targets[known])

    def _fitted(self, views: ridge.Views, shares: dict[str, float], rows: int) -> ridge.Ridge:
        targets, weights = self._problem.targets, self._problem.weights
        return ridge.Ridge(ridge.kernel(views, shares, len(targets), rows), targets, weights)

    def _weights(self, held_out_scores: Sequence[Floats]) -> list[float]:
        """Of options, by their evidence. On few rows their mean is steadier than the best one."""
        if not self._problem.has_evidence:
            return [1.0] + [0.0] * (len(held_out_scores) - 1)
        scored = self._problem.folds >= 0
        losses = np.array(
            [self._problem.evidence(x / margin(x[scored])).loss for x in held_out_scores]
        )
        losses[0] -= HEAD_START
        return list(softmax(-TRUST_IN_EVIDENCE * losses[None])[0].tolist())

    def _shares(self, views: ridge.Views) -> dict[str, float]:
        problem, shares = self._problem, defaultdict[str, float](float)
        fits = (self._fitted(views, mix, len(problem.targets)) for mix in MIXES)
        weights = self._weights([problem.held_out_scores(each.scores) for each in fits])
        for mix, weight in zip(MIXES, weights, strict=True):
            for view, share in mix.items():
                shares[view] += weight * share
        return {view: share for view, share in shares.items() if share > 0.01}  # others cost time

    def _likeness_to_names(self, vectors: Sequence[Vectors], texts: Floats) -> Floats:
        """(texts, labels): weighted cosines with the names. Zero unless all classes have one."""
        problem = self._problem
        if len(problem.names) < max(problem.targets.shape[1], 2):
            return np.zeros((len(texts), 1), np.float32)
        names = np.hstack([ridge.centred(x.whole[problem.names], slice(None)) for x in vectors])
        cosines: Floats = texts @ names.T
        weight = ROWS_FOR_NAMES / (problem.labelled + 4)
        return cosines * (weight / margin(cosines[self._typical]))


def _features(views: ridge.Views, shares: dict[str, float]) -> Floats:
    """The encoders' own views, side by side."""
    own = [name for name in ("tone", "topic", "first") if name in shares] or ["topic"]
    return np.hstack([views[name] * shares.get(name, 1) ** 0.5 for name in own])
