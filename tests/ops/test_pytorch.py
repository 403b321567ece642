"""The PyTorch primitives against the numba ones: on the CPU, and on any GPU that is here."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import devices, item_lengths, ragged, seeds, tier_shapes

from tiercnn.arrays import offsets_of, on_host
from tiercnn.network.architecture import Architecture
from tiercnn.network.model import Network, initial_parameters
from tiercnn.network.optimizers import Optimizer, initial_moments
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Documents
from tiercnn.training.fit import ops_for

pytestmark = pytest.mark.parametrize("device", devices())


@given(seed=seeds, shapes=tier_shapes(), sizes=item_lengths, depth=st.integers(1, 40))
def test_logits_and_every_gradient_agree(device, seed, shapes, sizes, depth):
    rng = np.random.default_rng(seed)
    # With one tier, `sizes` counts each text's tokens; with two, its sentences.
    sentences = [1] * len(sizes) if len(shapes) == 1 else sizes
    lengths = sizes if len(shapes) == 1 else rng.integers(0, 8, sum(sentences)).tolist()
    documents = Documents(*ragged(lengths, 30, rng), offsets_of(sentences))
    architecture = Architecture.of(shapes)
    parameters = {
        name: (weights + rng.normal(0, 0.05, weights.shape)).astype(np.float32)
        for name, weights in initial_parameters(architecture, depth, 3, rng).items()
    }
    vectors, d_logits = (rng.standard_normal(x, np.float32) for x in [(30, depth), (len(sizes), 3)])

    def passes(ops):
        placed, found = {name: ops.put(x) for name, x in parameters.items()}, {}
        logits, backward = Network(ops, architecture).forward(placed, ops.put(vectors), documents)
        found["vectors"] = backward(ops.put(d_logits), found)
        return {name: on_host(x) for name, x in (found | {"logits": logits}).items()}

    ours, expected = passes(ops_for(device, 1)), passes(CpuOps())
    assert ours.keys() == expected.keys()
    for name in expected:
        assert_allclose(ours[name], expected[name], atol=1e-4, err_msg=name)


def test_the_first_window_wins_a_tie(device):
    ops = ops_for(device, 1)
    vectors, weight = ops.put(np.ones((3, 1))), ops.put(np.ones((1, 1)))
    batch = np.array([2, 0, 1], np.int32), offsets_of([3]), np.array([1], np.int32)
    maxima, backward = ops.best_windows(vectors, weight, *batch, int8=False)
    assert on_host(backward(maxima, True)[1]).ravel().tolist() == [0, 0, 1]


@pytest.mark.parametrize("rule", ["adam", "adagrad", "adadelta"])
@settings(max_examples=10)
@given(seed=seeds)
def test_updates_agree(device, rule, seed):
    def updated(ops):
        rng, optimizer = np.random.default_rng(seed), Optimizer(ops, rule)
        first = {"words": rng.standard_normal((12, 5), np.float32), "bias": np.ones(4, np.float32)}
        state = {
            k: x if "last" in k else ops.put(x) for k, x in initial_moments(rule, first).items()
        }
        parameters = {name: ops.put(weights) for name, weights in first.items()}
        for step in range(1, 21):
            rows = {"words": rng.choice(12, 3, replace=False).astype(np.int32)}
            shapes = {"words": (3, 5), "bias": 4}
            gradients = {k: ops.put(rng.standard_normal(x, np.float32)) for k, x in shapes.items()}
            optimizer.step(parameters, state, gradients, rows, step, dict.fromkeys(shapes, 0.1))
        return parameters | state

    ours = updated(ops_for(device, 1))
    for name, expected in updated(CpuOps()).items():
        assert_allclose(on_host(ours[name]), expected, atol=1e-5, err_msg=name)


def test_the_generator_given_decides_the_dropout_mask(device):
    ops, before = ops_for(device, 1), torch.get_rng_state()
    first, again, other = (
        on_host(ops.dropout_mask((300, 333), 0.3, np.random.default_rng(x))) for x in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert ((first == 0) & (other == 0)).mean() == pytest.approx(0.09, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(torch.get_rng_state(), before)
