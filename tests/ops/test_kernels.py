import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import filter_widths, item_lengths, python, ragged, seeds

from tiercnn.ops import cpu
from tiercnn.ops.byte_products import multiply_rounded
from tiercnn.ops.cpu import CpuOps, Sparse
from tiercnn.ops.rows import rescale

sizes = st.integers(1, 140)


@pytest.fixture(scope="module", autouse=True)
def share_even_tiny_work():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "_LEAST_SHARE", 1)
        yield


def plain_window_max(projected, index, offsets, widths):
    slots = projected.reshape(len(projected), sum(widths), -1)
    maxima = np.zeros((len(offsets) - 1, len(widths), slots.shape[2]), projected.dtype)
    winners = np.zeros(maxima.shape, int)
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
    assert_array_equal(CpuOps(3).matmul(inputs, CpuOps().pack(weight)), product)
    assert_array_equal(CpuOps(1).matmul(inputs[rows // 2 :], weight), product[rows // 2 :])


@given(seeds, item_lengths, filter_widths, st.integers(1, 270), st.sampled_from(["f4", "i2"]))
def test_window_max_equals_reference(seed, lengths, widths, filters, dtype):
    rng = np.random.default_rng(seed)
    projected = rng.integers(-900, 900, (7, sum(widths) * filters)).astype(dtype)
    batch = ragged(lengths, 7, rng)
    maxima = CpuOps().window_max(projected, *batch, np.array(widths, np.int32))
    assert_array_equal(maxima, plain_window_max(projected, *batch, widths)[0])


@given(seeds, item_lengths, filter_widths, st.integers(1, 70), st.integers(1, 3))
def test_convolve_max_gives_ties_to_the_first_window(seed, lengths, widths, filters, threads):
    rng = np.random.default_rng(seed)
    vectors = rng.integers(-2, 3, (4, 5)).astype("f4")  # small whole numbers: exact, and often tied
    weight = rng.integers(-2, 3, (sum(widths) * filters, 5)).astype("f4")
    batch = ragged(lengths, 4, rng)
    found = CpuOps(threads).convolve_max(vectors, weight, *batch, np.array(widths, np.int32))
    assert_array_equal(found, plain_window_max(vectors @ weight.T, *batch, widths))


@given(seeds, st.integers(1, 130), sizes, sizes, st.sampled_from(["normal", "alike", "sparse"]))
def test_the_product_of_bytes_is_exact_for_what_was_rounded(seed, rows, depth, outputs, kind):
    rng = np.random.default_rng(seed)
    inputs, weight = (rng.standard_normal((n, depth), np.float32) for n in (rows, outputs))
    if kind == "alike":  # the largest dot products, which would overflow first
        inputs, weight = np.sign(inputs[:, :1]) * inputs[0], np.sign(weight[:, :1]) * inputs[0]
    elif kind == "sparse":
        inputs, weight = (side * (np.abs(side) > 2) for side in (inputs, weight))
    inputs *= 10 ** rng.uniform(-4, 4, (rows, 1))

    def rounded(matrix, largest):
        lengths, peaks = (np.linalg.norm(matrix, p, axis=1, keepdims=True) for p in (2, np.inf))
        steps = np.maximum(np.maximum(lengths / (181 - depth**0.5 / 2), peaks / largest), 1e-20)
        return np.rint(matrix / steps) * steps, steps

    pairs, scales = CpuOps(2)._in_bytes(inputs)
    read_back = (pairs.view(np.uint8)[:, :depth] - 128.0) * scales[:, None]
    assert (np.abs(read_back - inputs) <= 0.501 * rounded(inputs, 127)[1]).all()
    found = multiply_rounded(pairs, scales, weight, np.arange(outputs, dtype=np.int32))
    expected_weight, steps = rounded(weight, 63)
    # A weight that lies just between two steps may go either way.
    doubt = np.abs(read_back) @ ((np.abs(weight / steps % 1 - 0.5) < 1e-3) * steps).T
    error = np.abs(found - read_back @ expected_weight.T)
    assert (error <= doubt + 1e-5 * np.abs(read_back) @ np.abs(expected_weight.T)).all()


def test_the_product_of_bytes_is_the_same_without_avx2(tmp_path):
    code = (
        "import numpy as np; from tiercnn.ops.cpu import *; rng = np.random.default_rng(0);"
        "inputs, weight = rng.standard_normal((2, 40, 77), np.float32).round();"
        "pairs = CpuOps()._in_bytes(inputs); chosen = np.arange(40, dtype=np.int32);"
        "print(byte_products.multiply_rounded(*pairs, weight, chosen).tolist())"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(code, env=plain) == python(code)


def test_rounding_to_bytes_keeps_most_winners():
    rng = np.random.default_rng(0)
    vectors, weight = (rng.standard_normal((n, 384), np.float32) for n in (300, 120))
    batch = *ragged([20] * 30, 300, rng), np.array([1, 2], np.int32)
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
    entries = CpuOps(2).winning_entries(gradient, winners, index, offsets, np.array(widths, "i4"))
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


@given(seeds, st.integers(0, 4), st.integers(1, 40), st.sampled_from([0, -np.inf]))
def test_rescale_equals_numpy(seed, items, filters, floor):
    rng = np.random.default_rng(seed)
    steps = rng.integers(-32768, 32768, (items, 2, 40)).astype(np.int16)
    scales, bias = rng.standard_normal((2, 2, filters), np.float32)
    rescale(steps, scales, bias, np.float32(floor), out := np.empty((items, 2, filters), "f4"))
    assert_array_equal(out, np.maximum(steps[:, :, :filters] * scales + bias, np.float32(floor)))
