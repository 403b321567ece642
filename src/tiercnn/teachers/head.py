"""A classifier on a frozen encoder's vectors. The labelled rows decide what goes into it."""

from collections import defaultdict
from functools import partial

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import softmax
from tiercnn.teachers import ridge
from tiercnn.teachers.problem import Evidence, Problem
from tiercnn.teachers.self_training import SelfTraining, margin

NO_ROWS = np.empty(0, int)

# Each is a mix of views that suits some kind of class.
_KERNELS: list[dict[str, float]] = [
    {"whole": 1, "neighbours": 1, "words": 1},  # topics and intents
    {"whole": 1, "words": 0.5},  # sentiment, which cuts across clusters
    {"whole": 1, "first": 1, "words": 0.5},  # the form of a text, such as a question's type
]
_TRUST_IN_EVIDENCE = 0.5  # a kernel's weight is exp(-this * its loss)
_ROWS_FOR_NAMES = 16  # about so many labelled rows say as much as the names
_SELF_TRAINING_SHARES = 0.0, 0.5, 1.0
_FEWEST_IN_POOL, _FEWEST_A_CLASS = 200, 5  # for unlabelled texts to show clusters


class Head:
    def __init__(self, problem: Problem, whole: Floats, first: Floats) -> None:
        """`whole` and `first` hold a vector for each text, and for its first token."""
        self._problem, real = problem, slice(problem.pool.stop)
        fewest = max(_FEWEST_IN_POOL, _FEWEST_A_CLASS * problem.targets.shape[1])
        has_pool = problem.unlabelled >= fewest
        dense = ridge.centred(whole, real)
        self._views = {
            "whole": dense,
            "first": ridge.centred(first, real),
            "words": ridge.word_counts(problem.texts),
            "neighbours": ridge.smoothed_by_neighbours(dense, problem.pool) if has_pool else dense,
        }
        self._ridge = self._fitted(self._mixed_kernel(), len(problem.texts))
        self._unit = margin(self._ridge.scores(NO_ROWS)[problem.pool.start :])
        self._likeness = self._likeness_to_names(whole)

        self.uses_names, self.evidence = self._choose_names()
        self.self_training = 0.0  # the share that the self-trained scores have
        if has_pool and problem.task.exclusive:
            self._refit = SelfTraining(dense, self._views["words"], problem.pool)
            self._choose_self_training()

    def scores(self, left_out: Array = NO_ROWS) -> Floats:
        """(texts, labels), from the classifier that never saw the labelled rows `left_out`."""
        first = self._first_scores(left_out, None, self.uses_names)
        if not self.self_training:
            return first
        change = self._self_trained(left_out, first) - first
        return np.asarray(first + self.self_training * change, np.float32)

    def evidence_of_words_alone(self) -> Evidence:
        return self._evidence_of({"words": 1})

    def _first_scores(self, left_out: Array, rows: int | None, names: bool) -> Floats:
        problem = self._problem
        if not names:
            return self._ridge.scores(np.r_[left_out, problem.names], rows) / self._unit
        # A name is one more example. It also counts directly, less so the more rows there are.
        weight = min(_ROWS_FOR_NAMES / (problem.labelled + 4), 1)
        scores = self._ridge.scores(left_out, rows) / self._unit + weight * self._likeness[:rows]
        return np.asarray(scores / (1 + weight), np.float32)

    def _held_out_first_scores(self, names: bool) -> Floats:
        rows = self._problem.labelled
        return self._problem.held_out_scores(partial(self._first_scores, rows=rows, names=names))

    def _self_trained(self, left_out: Array, first: Floats | None = None) -> Floats:
        problem = self._problem
        first = self._first_scores(left_out, None, self.uses_names) if first is None else first
        known = np.setdiff1d(np.arange(problem.labelled), left_out)
        return self._refit.scores(first, known, problem.targets[known])

    def _fitted(self, shares: dict[str, float], rows: int) -> ridge.Ridge:
        targets, weights = self._problem.targets, self._problem.weights
        return ridge.Ridge(ridge.kernel(self._views, shares, len(targets), rows), targets, weights)

    def _evidence_of(self, shares: dict[str, float]) -> Evidence:
        problem, fitted = self._problem, self._fitted(shares, len(self._problem.targets))
        scores = problem.held_out_scores(lambda rows: fitted.scores(np.r_[rows, problem.names]))
        return problem.evidence(scores / margin(scores[problem.folds >= 0]))

    def _mixed_kernel(self) -> dict[str, float]:
        """The kernels' mean by their evidence. On few rows that is steadier than the best one."""
        if not self._problem.has_evidence:
            return _KERNELS[0]
        losses = np.array([[self._evidence_of(each).loss for each in _KERNELS]])
        mixed: dict[str, float] = defaultdict(float)
        for each, weight in zip(_KERNELS, softmax(-_TRUST_IN_EVIDENCE * losses)[0], strict=True):
            for view, share in each.items():
                mixed[view] += float(weight) * share / sum(each.values())
        return mixed

    def _likeness_to_names(self, whole: Floats) -> Floats:
        """(texts, labels): each text's cosine with each name. Zero unless all classes have one."""
        problem = self._problem
        if len(problem.names) < max(problem.targets.shape[1], 2):
            return np.zeros((len(whole), 1), np.float32)
        names = ridge.centred(whole[problem.names], slice(None))
        cosines: Floats = self._views["whole"] @ names.T
        return cosines / margin(cosines[problem.pool.start :])

    def _choose_names(self) -> tuple[bool, Evidence]:
        """Names stay if they lower the loss, or if a class has nothing else."""
        problem = self._problem
        options = [True] if len(problem.names) else []
        if not options or problem.targets[: problem.labelled].any(axis=0).all():
            options.append(False)
        found = [(names, problem.evidence(self._held_out_first_scores(names))) for names in options]
        return min(found, key=lambda option: option[1].loss)

    def _choose_self_training(self) -> None:
        """Each fold is self-trained anew, without its own labels."""
        problem = self._problem
        if not problem.has_evidence:
            self.self_training = 1.0
            return
        first = self._held_out_first_scores(self.uses_names)
        change = problem.held_out_scores(self._self_trained) - first
        # By rows right: self-training makes scores more even, which flatters their loss.
        hits = {share: problem.hits(first + share * change) for share in _SELF_TRAINING_SHARES}
        self.self_training = max(hits, key=hits.__getitem__)
        self.evidence = problem.evidence(first + self.self_training * change)
