"""A linear model on an encoder's vectors. Unlike the kernel's, its cost is linear in the rows."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from tiercnn.arrays import Array, Floats
from tiercnn.tasks.task import Task

_PENALTY, _STEPS = 0.05, 60  # for vectors of unit length


def linear_logits(task: Task, vectors: Floats, targets: Floats, is_judged: Array) -> Array:
    """The logits of the rows that are marked, from a fit to the others."""
    inputs = np.c_[vectors - vectors.mean(axis=0), np.ones(len(vectors), np.float32)]
    known, aims, shape = inputs[~is_judged], targets[~is_judged], (-1, targets.shape[1])

    def loss_and_gradient(point: Array) -> tuple[float, Array]:
        weight = point.reshape(shape).astype(np.float32)
        losses, slopes = task.loss(known @ weight, aims)
        gradient = (known.T @ slopes).ravel() + _PENALTY * point
        return float(losses.sum(dtype=np.float64) + _PENALTY * point @ point / 2), gradient

    with threadpool_limits(1, "blas"):  # it rounds differently on different numbers of threads
        start, limit = np.zeros(inputs.shape[1] * shape[1]), {"maxiter": _STEPS}
        best = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=limit)
        return np.asarray(inputs[is_judged] @ best.x.reshape(shape))
