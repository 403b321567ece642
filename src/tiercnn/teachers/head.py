"""A classifier on frozen encoders' vectors. The labelled rows decide what goes into it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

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
    """Its scores are (texts, labels), in margins. Three choices are weighed on held-out folds."""

    def __init__(self, problem: Problem, vectors: Sequence[Vectors]) -> None:
        """`vectors` are each encoder's, for all the texts of the problem."""
        fewest = max(FEWEST_IN_POOL, _FEWEST_A_CLASS * problem.targets.shape[1])
        has_pool, labelled = problem.unlabelled >= fewest, problem.labelled
        self._problem, self._refit, self.self_training = problem, None, 0.0
        self._typical = problem.pool if has_pool else slice(problem.pool.start, None)
        dense = [ridge.centred(each.whole, slice(problem.pool.stop)) for each in vectors]
        joined = unit_length(np.hstack(dense))
        near = ridge.smoothed_by_neighbours(joined, problem.pool) if has_pool else joined
        first = ridge.centred(vectors[0].first, slice(problem.pool.stop))
        words = ridge.word_counts(problem.texts)
        views = {"tone": dense[0], "topic": dense[-1], "neighbours": near}
        views |= {"first": first, "words": words}

        # The views.
        self.shares = self._shares(views) if problem.has_evidence else MIXES[1]
        self._ridge = self._fitted(views, self.shares, len(problem.texts))
        plain = self._ridge.scores(NO_ROWS)
        held = problem.held_out_scores(lambda rows: self._ridge.scores(rows, labelled))

        # The names. They get no head start, since they may be arbitrary.
        unit = margin(plain[self._typical])
        likeness = unit * self._likeness_to_names(vectors, joined + near)
        weight = self._weights([held + likeness[:labelled], held], head_start=0)[0]
        of_named = weight / margin((plain + likeness)[self._typical])
        self._names, self._of_ridge = of_named * likeness, of_named + (1 - weight) / unit
        # (labelled rows, labels): each row's scores, by a classifier that did not see its fold.
        self.held_out: Floats = self._of_ridge * held + self._names[:labelled]

        # Self-training.
        if has_pool and problem.task.exclusive:
            refit = SelfTraining(_features(views, self.shares), words, problem)
            del views, dense, joined, near, first, plain, likeness  # a third of the memory
            self._refit = refit
            trained = problem.held_out_scores(partial(self._self_trained, refit, problem.pool.stop))
            self.self_training = self._weights([trained, self.held_out], HEAD_START)[0]
            self.held_out += self.self_training * (trained - self.held_out)

    def scores(self) -> Floats:
        scores = self._first_scores(len(self._problem.texts), NO_ROWS)
        if self._refit:
            trained = self._self_trained(self._refit, len(scores), NO_ROWS)
            scores += self.self_training * (trained - scores)
        return scores

    def _first_scores(self, rows: int, left_out: Array) -> Floats:
        """Of the first `rows` texts, by the classifier that never saw the rows `left_out`."""
        return np.asarray(self._of_ridge * self._ridge.scores(left_out, rows) + self._names[:rows])

    def _self_trained(self, refit: SelfTraining, rows: int, left_out: Array) -> Floats:
        known = np.setdiff1d(np.arange(self._problem.labelled), left_out)
        return refit.scores(self._first_scores(rows, left_out), known, self._problem.targets[known])

    def _fitted(self, views: ridge.Views, shares: dict[str, float], rows: int) -> ridge.Ridge:
        targets, weights = self._problem.targets, self._problem.weights
        return ridge.Ridge(ridge.kernel(views, shares, len(targets), rows), targets, weights)

    def _weights(self, held_out_scores: Sequence[Floats], head_start: float) -> list[float]:
        """Of options, by their evidence. On few rows their mean is steadier than the best one."""
        problem = self._problem
        if not problem.has_evidence:
            return [1.0] + [0.0] * (len(held_out_scores) - 1)
        in_margins = (scores / margin(scores[problem.folds >= 0]) for scores in held_out_scores)
        losses = np.array([problem.evidence(scores).loss for scores in in_margins])
        losses[0] -= head_start
        return list(softmax(-TRUST_IN_EVIDENCE * losses[None])[0].tolist())

    def _shares(self, views: ridge.Views) -> dict[str, float]:
        problem, shares = self._problem, defaultdict[str, float](float)
        fits = (self._fitted(views, mix, len(problem.targets)) for mix in MIXES)
        weights = self._weights([problem.held_out_scores(x.scores) for x in fits], HEAD_START)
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
