"""From an encoder and a few labels to probabilities for other texts."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tiercnn.arrays import Array, Floats
from tiercnn.errors import Progress, announce
from tiercnn.teachers import ridge
from tiercnn.teachers.head import NO_ROWS, Head
from tiercnn.teachers.models import Encoder, FineTune
from tiercnn.teachers.problem import Evidence, Problem
from tiercnn.teachers.self_training import margin

# The teacher and fine-tuning usually pay, so a few rows' bad luck must not rule them out.
_ALLOWANCE = 10.0  # in the summed loss
_TUNED_SHARES = 0.0, 0.3, 0.6, 0.9
_FEWEST_STEPS, _MOST_STEPS, _ROWS_A_STEP = 25, 100, 4
_LEAST_SCALE = 1.5  # so that a teacher who doubts itself still teaches something


class Adapted(NamedTuple):
    probabilities: Floats  # (unlabelled and made texts, labels)
    fine_tuned: bool
    steps: list[str]  # the others that were kept


def adapt(
    encoder: Encoder, problem: Problem, rng: np.random.Generator, progress: Progress
) -> Adapted:
    vectors = [encode(problem.texts, progress) for encode in encoder.parts]
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        head, share = Head(problem, vectors), 0.0
        scores, evidence = head.scores()[problem.pool.start :], problem.evidence(head.held_out)
        if encoder.fine_tune and problem.has_evidence:
            tuning = _Tuning(encoder.fine_tune, problem, rng, progress)
            share, tuned_evidence = tuning.trial(head)
            if share:
                announce("Fine-tuning the teacher on all the labelled rows.")
                tuned = tuning.scores(NO_ROWS, np.arange(problem.pool.start, len(problem.texts)))
                scores, evidence = _mixed(scores, tuned, share), tuned_evidence
    logits = max(evidence.scale, _LEAST_SCALE * problem.task.exclusive) * scores + evidence.offset
    steps = ["class names"] * bool(len(problem.names)) + ["self-training"] * (
        head.self_training > 0.01
    )
    return Adapted(problem.task.soft_targets(logits).astype(np.float32), bool(share), steps)


def _mixed(frozen: Floats, tuned: Floats, share: float) -> Floats:
    return np.asarray((1 - share) * frozen + share * tuned * (margin(frozen) / margin(tuned)))


class _Tuning(NamedTuple):
    fine_tune: FineTune
    problem: Problem
    rng: np.random.Generator
    progress: Progress

    def trial(self, head: Head) -> tuple[float, Evidence]:
        """The share that fine-tuned scores earn, when each half of the rows scores the other."""
        announce("Trying whether fine-tuning the teacher helps.")
        problem, scored = self.problem, self.problem.folds >= 0

        def tuned_without(rows: Array) -> Floats:
            scores = np.zeros((problem.labelled, problem.targets.shape[1]), np.float32)
            scores[rows] = self.scores(rows, rows)
            return scores

        frozen = problem.held_out_scores(head.scores, in_halves=True)
        tuned = problem.held_out_scores(tuned_without, in_halves=True)
        found, mixed = {}, frozen.copy()
        for share in _TUNED_SHARES:
            mixed[scored] = _mixed(frozen[scored], tuned[scored], share)
            found[share] = problem.evidence(mixed)
        best = min(found, key=lambda x: found[x].loss - _ALLOWANCE * x / _TUNED_SHARES[-1])
        return best, found[best]

    def scores(self, left_out: Array, wanted: Array) -> Floats:
        """The scores of the texts `wanted`, by an encoder that is tuned without `left_out`."""
        problem = self.problem
        rows = np.setdiff1d(np.arange(len(problem.targets)), np.r_[left_out, self._spare_names()])
        texts, targets = [problem.texts[row] for row in rows], problem.targets[rows]
        steps = min(max(problem.labelled // _ROWS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
        steps //= 2 if len(left_out) else 1
        directions = problem.task.directions(targets)
        encode = self.fine_tune(texts, directions, steps, self.rng, self.progress)
        whole = encode(texts + [problem.texts[row] for row in wanted], self.progress).whole
        kernel = ridge.kernel({"whole": whole}, {"whole": 1}, len(rows), len(whole))
        return ridge.Ridge(kernel, targets, problem.weights[rows]).scores(NO_ROWS)[len(rows) :]

    def _spare_names(self) -> Array:
        """The names of the classes that have labelled rows."""
        problem = self.problem
        has_rows = problem.targets[: problem.labelled].sum(axis=0) > 0
        return np.asarray(problem.names[has_rows[problem.targets[problem.names].argmax(axis=1)]])
