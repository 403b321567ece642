import numpy as np
import pytest
import torch
import torch_oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import filter_widths, item_lengths, ragged, seeds

from tiercnn.arrays import offsets_of
from tiercnn.network.architecture import Architecture, TierShape
from tiercnn.network.layers import Mode, dropout
from tiercnn.network.losses import sigmoid_loss, smoothed, softmax_loss
from tiercnn.network.model import Network, initial_parameters
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Documents

shapes = st.builds(
    TierShape,
    filter_widths.map(tuple),
    st.integers(1, 36),
    st.sampled_from(["relu", "tanh", "hard-tanh"]),
)


def leaf(array):
    return torch.tensor(array, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("tiers", [1, 2])
@settings(max_examples=60)
@given(seed=seeds, both=st.tuples(shapes, shapes), sizes=item_lengths, depth=st.integers(2, 70))
def test_logits_and_every_gradient_equal_autograd(tiers, seed, both, sizes, depth):
    rng = np.random.default_rng(seed)
    # With one tier, `sizes` counts each text's tokens; with two, its sentences.
    sentences = [1] * len(sizes) if tiers == 1 else [*sizes, 1]
    lengths = sizes if tiers == 1 else rng.integers(0, 8, sum(sentences)).tolist()
    documents = Documents(*ragged(lengths, 40, rng), offsets_of(sentences))
    network = Network(CpuOps(2), Architecture.of(both[:tiers]))
    parameters = {
        name: (weights + rng.normal(0, 0.05, weights.shape)).astype(np.float32)
        for name, weights in initial_parameters(network.architecture, depth, 3, rng).items()
    }
    vectors = rng.standard_normal((40, depth), np.float32)
    d_logits = rng.standard_normal((len(documents), 3), np.float32)

    logits, backward = network.forward(parameters, vectors, documents)
    gradients = {}
    d_vectors = backward(d_logits, gradients)

    leaves, vector_leaf = {name: leaf(value) for name, value in parameters.items()}, leaf(vectors)
    expected = torch_oracle.logits(leaves, vector_leaf, documents, both[:tiers])
    expected.backward(torch.tensor(d_logits))
    assert_allclose(logits, expected.detach(), atol=1e-4)
    assert_allclose(d_vectors, vector_leaf.grad, atol=1e-4)
    assert gradients.keys() == leaves.keys()
    for name, gradient in gradients.items():
        assert_allclose(gradient, leaves[name].grad, atol=1e-4, err_msg=name)


@given(seeds, st.tuples(shapes, shapes))
@settings(max_examples=20)
def test_the_sentences_own_loss_adds_to_the_gradients_as_in_autograd(seed, both):
    rng = np.random.default_rng(seed)
    documents = Documents(*ragged([3, 1, 6, 2], 9, rng), offsets_of([3, 0, 1]))
    network = Network(CpuOps(), Architecture.of(both))
    parameters = initial_parameters(network.architecture, 5, 3, rng)
    parameters["sentences.weight"] = rng.standard_normal((3, both[0].features), np.float32)
    parameters["sentences.bias"] = rng.standard_normal(3, np.float32)
    vectors, gradients = rng.standard_normal((9, 5), np.float32), {}
    mode = Mode(sentence_gradient=lambda logits: logits)  # of half their squares' sum
    logits, backward = network.forward(parameters, vectors, documents, mode)
    backward(np.ones_like(logits), gradients)

    leaves = {name: leaf(value) for name, value in parameters.items()}
    own = leaves | {f"output.{part}": leaves[f"sentences.{part}"] for part in ("weight", "bias")}
    loss = torch_oracle.logits(own, leaf(vectors), documents, both[:1]).square().sum() / 2
    (loss + torch_oracle.logits(leaves, leaf(vectors), documents, both).sum()).backward()
    for name, value in leaves.items():
        assert_allclose(gradients[name], value.grad, atol=1e-3, err_msg=name)


@given(seeds, st.sampled_from([0.0, 0.1]))
def test_losses_equal_pytorch(seed, smoothing):
    rng = np.random.default_rng(seed)
    logits = rng.standard_normal((5, 4), np.float32) * 30
    targets = np.eye(4, dtype=np.float32)[rng.integers(0, 4, 5)]
    wanted = torch.tensor(targets).double() * (1 - smoothing) + smoothing / 4
    for ours, theirs in [
        (softmax_loss, torch.nn.functional.cross_entropy),
        (sigmoid_loss, torch.nn.functional.binary_cross_entropy_with_logits),
    ]:
        losses, gradient = ours(logits, smoothed(targets, smoothing, np.ones(4)))
        expected = theirs(scores := leaf(logits), wanted, reduction="none").reshape(5, -1).sum(1)
        expected.sum().backward()
        assert_allclose(losses, expected.detach(), atol=1e-4)
        assert_allclose(gradient, scores.grad, atol=1e-5)


def test_dropout_keeps_the_mean_and_goes_back_through_the_same_mask():
    ones = np.ones((301, 333), np.float32)
    mode = Mode(rng=np.random.default_rng(0))
    dropped, backward = dropout(CpuOps(), "a", ones, 0.3, mode)
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert_array_equal(backward(ones, {}), dropped)
    assert_array_equal(dropout(CpuOps(), "a", ones, 0.3, mode)[0], dropped)
    assert (dropout(CpuOps(), "b", ones, 0.3, mode)[0] != dropped).any()
    assert_array_equal(dropout(CpuOps(), "a", ones, 0.3, Mode())[0], ones)
