from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import seeds

from tiercnn.network.optimizers import Optimizer, initial_moments, limit_row_norms
from tiercnn.ops.cpu import CpuOps

# Adagrad and Adadelta are compared with updates of the whole matrix.
REFERENCES = {
    "adam": (0.01, torch.optim.SparseAdam),
    "adagrad": (0.05, torch.optim.Adagrad),
    "adadelta": (1.0, partial(torch.optim.Adadelta, rho=0.95, eps=1e-6)),
}


@pytest.mark.parametrize("rule", REFERENCES)
@settings(max_examples=20)
@given(seed=seeds, width=st.integers(1, 40))
def test_row_updates_equal_pytorch(rule, seed, width):
    rng = np.random.default_rng(seed)
    rate, reference = REFERENCES[rule]
    parameters = {"words": rng.standard_normal((12, width), np.float32)}
    theirs = torch.tensor(parameters["words"], dtype=torch.float64, requires_grad=True)
    ours, reference = Optimizer(CpuOps(2), rule), reference([theirs], lr=rate)
    state = initial_moments(rule, parameters)
    for step in range(1, 31):
        rows = np.sort(rng.choice(12, 3, replace=False)).astype(np.int32)
        gradient = rng.standard_normal((3, width), np.float32)
        ours.step(parameters, state, {"words": gradient}, {"words": rows}, step, {"words": rate})
        dense = torch.zeros_like(theirs)
        dense[rows.tolist()] = torch.tensor(gradient).double()
        theirs.grad = dense.to_sparse(1) if rule == "adam" else dense
        reference.step()
    assert_allclose(parameters["words"], theirs.detach(), atol=1e-5)


@pytest.mark.parametrize("rule", ["adam", "adadelta"])
def test_state_decays_to_zero_and_never_to_a_denormal_number(rule):
    parameters, optimizer = {"bias": np.ones(4, np.float32)}, Optimizer(CpuOps(), rule)
    state = initial_moments(rule, parameters)
    for step in range(1, 2000):
        gradient = np.full(4, step == 1, np.float32)
        optimizer.step(parameters, state, {"bias": gradient}, {}, step, {"bias": 0.1})
        assert not 0 < state["bias.moment0"].max() < np.finfo(np.float32).tiny
    assert not state["bias.moment0"].any()


def test_only_long_rows_are_scaled_back():
    weight = np.array([[3, 4], [0.3, 0.4], [0, 0]], np.float32)
    limit_row_norms(weight, 1.0)
    assert_allclose(weight, [[0.6, 0.8], [0.3, 0.4], [0, 0]], rtol=1e-6)
