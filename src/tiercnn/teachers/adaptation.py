"""From an encoder and a few labels to probabilities for other texts."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tiercnn.arrays import Floats
from tiercnn.errors import Progress, announce
from tiercnn.tasks.task import Task
from tiercnn.teachers import ridge
from tiercnn.teachers.head import NO_ROWS, Head
from tiercnn.teachers.models import Encoder, FineTune
from tiercnn.teachers.problem import Problem
from tiercnn.teachers.self_training import margin

_TUNED_SHARE, _LEAST_TUNED_SHARE = 0.5, 0.15  # of the scores; a smaller one is not worth its time
_FEWEST_STEPS, _MOST_STEPS, _ROWS_A_STEP = 25, 100, 4
# The best scale of the logits is from 1.5 to 4 on the sets tried, and 16 rows hardly tell it.
_USUAL_SCALE, _ROWS_FOR_SCALE = 2.4, 20
_USUAL_PROBABILITY, _ROWS_TO_SCALE = 0.85, 1000  # names alone get 70 to 95% right


class Adapted(NamedTuple):
    probabilities: Floats  # (unlabelled and made texts, labels)
    would_tune: bool  # whether the classes are of a kind for which fine-tuning pays
    steps: list[str]


def adapt(
    encoder: Encoder, problem: Problem, rng: np.random.Generator, progress: Progress
) -> Adapted:
    vectors = [encode(problem.texts, progress) for encode in encoder.parts]
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        head = Head(problem, vectors)
        scores, evidence = head.scores()[problem.pool.start :], problem.evidence(head.held_out)
        # It gains nothing on topics, for which the neighbours have half of the weight, or on codes.
        kind = 1 - 2 * head.shares.get("neighbours", 0) - head.shares.get("words", 0)
        would_tune = (share := _TUNED_SHARE * kind) >= _LEAST_TUNED_SHARE
        steps = ["class names"] * bool(len(problem.names))
        steps += ["self-training"] * (head.self_training > 0.1)
        del head, vectors
        if would_tune and encoder.fine_tune:
            announce("Fine-tuning the teacher on the labelled rows.")
            tuned = _tuned_scores(encoder.fine_tune, problem, rng, progress)
            scores = (1 - share) * scores + share * margin(scores) / margin(tuned) * tuned
    scale, rows = evidence.scale, int((problem.folds >= 0).sum())
    if problem.task.exclusive and not rows:
        scale = _scale_without_evidence(problem.task, scores[:_ROWS_TO_SCALE])
    elif problem.task.exclusive:
        scale = (rows * scale + _ROWS_FOR_SCALE * _USUAL_SCALE) / (rows + _ROWS_FOR_SCALE)
    logits = scale * scores + evidence.offset
    return Adapted(problem.task.soft_targets(logits).astype(np.float32), would_tune, steps)


def _scale_without_evidence(task: Task, scores: Floats) -> float:
    """That at which the top probability is as usual, on average."""
    scales = np.geomspace(0.5, 16, 36, dtype=np.float32)
    tops = [task.output(scale * scores).max(axis=1).mean() for scale in scales]
    return float(np.interp(_USUAL_PROBABILITY, tops, scales))


def _tuned_scores(
    fine_tune: FineTune, problem: Problem, rng: np.random.Generator, progress: Progress
) -> Floats:
    """Of the unlabelled and made texts. A name is tuned on only if its class has no row."""
    has_rows = problem.targets[: problem.labelled].sum(axis=0) > 0
    lone_names = problem.names[~has_rows[problem.targets[problem.names].argmax(axis=1)]]
    rows = np.r_[: problem.labelled, lone_names]
    texts = [problem.texts[row] for row in rows]
    directions = problem.task.directions(problem.targets[rows])
    steps = min(max(problem.labelled // _ROWS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
    whole = fine_tune(texts, directions, steps, rng, progress)(problem.texts, progress).whole
    kernel = ridge.kernel({"whole": whole}, {"whole": 1}, len(problem.targets), len(whole))
    scores = ridge.Ridge(kernel, problem.targets, problem.weights).scores(NO_ROWS)
    return scores[problem.pool.start :]
