import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, softmax
from support import (
    any_text,
    filter_widths,
    float_logits,
    item_lengths,
    punctuated,
    ragged,
    random_model,
    seeds,
    tier_shapes,
)

from tiercnn.inference.predictor import Predictor
from tiercnn.network.architecture import TierShape
from tiercnn.ops import cpu, instructions, products, transformer
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.kernel import KERNELS, kernel
from tiercnn.ops.products import ShortPanels, Shorts, multiply_in_shorts
from tiercnn.ops.signature import FloatMatrix
from tiercnn.ops.sparse import Sparse
from tiercnn.ops.windows import Spaced

sizes = st.integers(1, 140)


@pytest.fixture(scope="module", autouse=True, params=instructions.supported(), ids=lambda x: x.name)
def each_instruction_set(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "_LEAST_SHARE", 1)  # even tiny work is shared
        patch.setattr(instructions, "chosen", lambda: request.param)
        for each in KERNELS:
            patch.setattr(each, "_entry", None)
        yield


def spaced(index, offsets, widths, vectors):
    widths = np.array(widths, np.int32)
    return Spaced.of(index, offsets, widths, vectors), widths


def plain_window_max(projected, index, offsets, widths):
    slots = projected.reshape(len(projected), sum(widths), -1)
    maxima = np.zeros((len(offsets) - 1, len(widths), slots.shape[2]), projected.dtype)
    winners = np.zeros(maxima.shape, int) + 1 - np.array(widths)[:, None]
    for item in range(len(maxima)):
        rows = index[offsets[item] : offsets[item + 1]]
        for group, width in enumerate(widths if len(rows) else []):
            padded = np.pad(slots[rows], [(width - 1, width - 1), (0, 0), (0, 0)])
            first, count = sum(widths[:group]), len(rows) + width - 1
            values = sum(padded[k : k + count, first + k] for k in range(width))
            maxima[item, group], winners[item, group] = values.max(0), values.argmax(0) + 1 - width
    return maxima.reshape(len(maxima), -1), winners.reshape(len(maxima), -1)


def to_dense(sparse, columns):
    dense = np.zeros((len(sparse.starts), columns), np.float32)
    for row, entries in enumerate(map(slice, sparse.starts, sparse.stops)):
        np.add.at(dense[row], sparse.columns[entries], sparse.values[entries])
    return dense


@given(seeds, st.integers(0, 140), sizes, sizes)
def test_matmul_equals_numpy_and_ignores_batch_and_threads(seed, rows, depth, outputs):
    rng = np.random.default_rng(seed)
    inputs, weight = (rng.standard_normal((n, depth), np.float32) for n in (rows, outputs))
    product = CpuOps(1).matmul(inputs, weight)
    assert_allclose(product, inputs.astype(float) @ weight.T, atol=1e-4)
    assert_array_equal(CpuOps(3).matmul(inputs, np.asfortranarray(weight)), product)
    assert_array_equal(CpuOps(1).matmul(inputs[rows // 2 :], weight), product[rows // 2 :])


def assert_prediction_equals_the_float_network(stored, texts):
    found = Predictor(stored).answers(texts).logits
    assert_allclose(found, float_logits(stored, texts), atol=3e-3, rtol=1e-3)


@settings(max_examples=40)
@given(tier_shapes(), seeds, st.lists(any_text | punctuated, max_size=4))
def test_the_tiers_equal_the_float_network(shapes, seed, texts):
    assert_prediction_equals_the_float_network(random_model(shapes, seed), texts)


@pytest.mark.parametrize("tiers", [1, 2])
def test_the_tiers_equal_it_on_more_filters_and_sentences_than_are_taken_at_once(tiers):
    shapes = [TierShape((2, 1), 270, "relu"), TierShape((3, 1, 5), 37, "tanh")][:tiers]
    rng, sentences = np.random.default_rng(0), ["It was ripe! ", "A pear! ", "Ripe, it was! "]
    texts = ["".join(rng.choice(sentences, count)) for count in (1, 0, 47, 2, 0, 0, 100, 3, 0)]
    assert_prediction_equals_the_float_network(random_model(shapes, 0), texts)


@given(seeds, item_lengths, filter_widths, st.integers(1, 70), st.integers(1, 3))
def test_convolve_max_gives_ties_to_the_first_window(seed, lengths, widths, filters, threads):
    rng = np.random.default_rng(seed)
    vectors = rng.integers(-2, 3, (4, 5)).astype("f4")  # small whole numbers: exact, and often tied
    weight = rng.integers(-2, 3, (sum(widths) * filters, 5)).astype("f4")
    batch = ragged(lengths, 4, rng)
    found = CpuOps(threads).convolve_max(vectors, weight, *spaced(*batch, widths, 4))
    assert_array_equal(found, plain_window_max(vectors @ weight.T, *batch, widths))


def two_sides(seed, rows, depth, outputs, kind):
    rng = np.random.default_rng(seed)
    inputs, weight = (rng.standard_normal((n, depth), np.float32) for n in (rows, outputs))
    if kind == "alike":  # the largest dot products, which would overflow first
        inputs, weight = np.sign(inputs[:, :1]) * inputs[0], np.sign(weight[:, :1]) * inputs[0]
    elif kind == "sparse":
        inputs, weight = (side * (np.abs(side) > 2) for side in (inputs, weight))
    inputs *= 10 ** rng.uniform(-4, 4, (rows, 1))
    return inputs, weight


sides = st.builds(
    two_sides,
    seeds,
    st.integers(1, 130),
    sizes,
    sizes,
    st.sampled_from(["normal", "alike", "sparse"]),
)


def assert_rounded(matrix, steps, scales, longest, largest):
    lengths, peaks = (np.linalg.norm(matrix, p, axis=1, keepdims=True) for p in (2, np.inf))
    finest = np.maximum(lengths / (longest - matrix.shape[1] ** 0.5 / 2), peaks / largest)
    assert (np.abs(steps * scales[:, None].astype(float) - matrix) <= 0.51 * finest).all()


def assert_exact(found, inputs, input_scales, weight, weight_scales):
    sums = (inputs.astype(np.int64) @ weight.astype(np.int64).T).astype(np.float32)
    assert_array_equal(found, sums * weight_scales * input_scales[:, None])


@given(sides)
def test_the_product_of_bytes_is_exact_for_what_was_rounded(sides):
    inputs, weight = sides
    depth, zero = inputs.shape[1], instructions.chosen().int8.zero_point
    rounded, weights = (products.room_for_rounded(x.shape, np.int8) for x in sides)
    products.round_inputs(inputs, *rounded)
    products.round_to_bytes(weight, 63, 0, *weights, np.empty(0, np.int32))
    steps = (rounded[0][:, :depth].astype(int) - zero).astype(np.int8)
    assert_rounded(inputs, steps, rounded[1], 181, 127)
    assert_rounded(weight, weights[0][:, :depth], weights[1], 181, 63)

    found, chosen = np.empty((len(inputs), len(weight)), "f4"), np.arange(len(weight))[::-1]
    products.multiply_bytes(*rounded, products.byte_panels(weight, chosen), found)
    assert_exact(found, steps, rounded[1], weights[0][chosen, :depth], weights[1][chosen])


@kernel
def in_shorts(inputs: FloatMatrix, scratch: Shorts, panels: ShortPanels, out: FloatMatrix):
    multiply_in_shorts(inputs, len(inputs), scratch, panels, out)


@given(sides)
def test_the_product_of_shorts_is_exact_for_what_was_rounded(sides):
    inputs, weight = sides
    rounded, weights = map(Shorts.like, sides)
    found = np.empty((len(inputs), len(weight)), "f4")
    in_shorts(inputs, rounded, products.short_panels(weight), found)
    products._round_to_shorts(weight, *weights)
    for matrix, (steps, scales) in zip(sides, (rounded, weights), strict=True):
        assert_rounded(matrix, steps[:, : inputs.shape[1]], scales, 46_340, 32_767)
    assert_exact(found, *rounded, *weights)


def test_rounding_to_bytes_keeps_most_winners():
    rng = np.random.default_rng(0)
    vectors, weight = (rng.standard_normal((n, 384), np.float32) for n in (300, 120))
    batch = spaced(*ragged([20] * 30, 300, rng), [1, 2], 300)
    exact, rounded = (CpuOps(2).convolve_max(vectors, weight, *batch, r) for r in (False, True))
    assert 0 < np.abs(rounded[0] - exact[0]).mean() < 0.03 * exact[0].mean()
    assert (rounded[1] == exact[1]).mean() > 0.9


@given(seeds, item_lengths, filter_widths, st.integers(1, 5))
def test_winning_entries_equal_reference(seed, lengths, widths, filters):
    rng = np.random.default_rng(seed)
    index, offsets = ragged(lengths, 6, rng)
    projected = rng.standard_normal((6, sum(widths) * filters))
    winners = plain_window_max(projected, index, offsets, widths)[1].astype(np.int32)
    gradient = rng.integers(-1, 2, winners.shape).astype("f4")
    expected = np.zeros(projected.shape)
    for (item, feature), start in np.ndenumerate(winners):
        group, lane = divmod(feature, filters)
        for slot in range(widths[group]):
            if 0 <= start + slot < lengths[item]:
                column = (sum(widths[:group]) + slot) * filters + lane
                expected[index[offsets[item] + start + slot], column] += gradient[item, feature]
    entries = CpuOps(2).winning_entries(gradient, winners, *spaced(index, offsets, widths, 6))
    assert_array_equal(to_dense(entries, 6), expected.T)
    assert_array_equal(to_dense(entries.transposed(6), expected.shape[1]), expected)


@given(seeds, item_lengths, sizes, st.integers(1, 3))
def test_sparse_products_equal_dense_ones(seed, lengths, width, threads):
    rng = np.random.default_rng(seed)
    columns, starts = ragged(lengths, 5, rng)
    sparse = Sparse(starts[:-1], starts[1:], columns, rng.standard_normal(len(columns), np.float32))
    dense = rng.standard_normal((5, width), np.float32)
    other = rng.standard_normal((len(lengths), width), np.float32)
    product, transposed_product = CpuOps(threads).convolve_max_backward(sparse, dense, other)
    assert_allclose(product, to_dense(sparse, 5) @ dense, atol=1e-5)
    assert_allclose(transposed_product, to_dense(sparse, 5).T @ other, atol=1e-5)


@given(seeds, st.lists(st.integers(0, 8), max_size=12), sizes)
def test_gather_equals_indexing(seed, rows, width):
    matrix = np.random.default_rng(seed).standard_normal((9, width), np.float32)
    assert_array_equal(CpuOps().gather(matrix, np.array(rows, np.int32)), matrix[rows])


@settings(max_examples=15)
@given(
    seeds,
    st.lists(st.integers(1, 40), min_size=1, max_size=3),
    st.integers(1, 3),
    st.integers(1, 9),
)
def test_attention_equals_its_formula_for_each_text_and_head(seed, lengths, heads, size):
    rng, offsets = np.random.default_rng(seed), np.r_[0, np.cumsum(lengths)]
    projected = rng.normal(0, 3, (offsets[-1], 3 * heads * size)).astype(np.float32)
    found = np.split(transformer.attend(projected, offsets, heads), offsets[1:-1])
    for own, rows in zip(found, np.split(projected, offsets[1:-1]), strict=True):
        queries, keys, values = rows.reshape(len(rows), 3, heads, size).transpose(1, 2, 0, 3)
        mixed = softmax(queries @ keys.transpose(0, 2, 1) / size**0.5, axis=2) @ values
        assert_allclose(own, np.hstack(list(mixed)), atol=1e-4)


def test_gelu_is_that_of_the_error_function():
    inputs = np.r_[np.linspace(-12, 12, 2001), -1e6, 1e6].astype(np.float32)
    transformer.gelu(found := inputs.copy())
    assert_allclose(found, inputs * (1 + erf(inputs.astype("f8") / 2**0.5)) / 2, 1e-6, 3e-6)


@settings(max_examples=15)
@given(seeds, st.integers(1, 9), st.integers(3, 70), sizes)
def test_a_dense_layer_and_its_normalisation_equal_their_formulas(seed, rows, outputs, depth):
    shapes = (rows, depth), (outputs, depth), (rows, outputs), outputs, outputs, outputs
    draw = np.random.default_rng(seed).standard_normal
    inputs, weight, states, bias, gain, shift = (draw(shape, np.float32) for shape in shapes)
    out = np.empty_like(states)
    transformer.dense(inputs, Shorts.like(inputs), products.short_panels(weight), bias, out)
    assert_allclose(out, inputs @ weight.T + bias, atol=1e-4 * depth)
    centred = states + out - (states + out).mean(axis=1, keepdims=True)
    transformer.add_and_normalise(states, out, gain, shift, 0.01)
    deviations = np.sqrt(centred.var(axis=1, keepdims=True) + 0.01)
    assert_allclose(states, centred / deviations * gain + shift, atol=1e-3)
