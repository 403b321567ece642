"""The teacher's arithmetic, on made-up vectors."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from support import any_text, seeds

from tiercnn.arrays import unit_length
from tiercnn.tasks import CLASSIFICATION
from tiercnn.teachers import ridge
from tiercnn.teachers.adaptation import adapt
from tiercnn.teachers.head import Head
from tiercnn.teachers.models import Encoder, Vectors, batches, in_order
from tiercnn.teachers.names import class_text, class_texts
from tiercnn.teachers.problem import Problem
from tiercnn.teachers.self_training import SelfTraining
from tiercnn.teachers.texts import CHARACTERS_A_TEXT, sample, spans
from tiercnn.text.inputs import text_key

LABELLED, POOL = 48, 600
TRUTH = np.arange(LABELLED + POOL) % 3


def clusters(of, noise, seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((of.max() + 1, 60))[of] + noise * rng.normal(size=(len(of), 60))
    return unit_length(vectors.astype(np.float32))


def problem(texts=None):
    targets, folds = np.eye(3, dtype="f4")[TRUTH[:LABELLED]], np.arange(LABELLED) // 3 % 8
    texts = texts or [f"t{row}" for row in range(len(TRUTH))]
    return Problem(CLASSIFICATION, texts, targets, np.ones(LABELLED, "f4"), folds, POOL)


def taught(*vectors, texts=None, fine_tune=None):
    parts = [lambda texts, _, each=each: Vectors(each, each) for each in vectors]
    return adapt(
        Encoder("made-up", parts, fine_tune), problem(texts), np.random.default_rng(0), print
    )


def accuracy(scores):
    return (scores[-POOL:].argmax(axis=1) == TRUTH[-POOL:]).mean()


@given(seeds, st.sets(st.integers(0, 11), max_size=8))
def test_leaving_rows_out_equals_refitting_without_them(seed, left_out):
    rng = np.random.default_rng(seed)
    kernel = ridge.kernel({"x": unit_length(rng.normal(size=(20, 5)))}, {"x": 2}, 12, 20)
    targets, weights = rng.random((12, 3), np.float32), rng.uniform(0.5, 2, 12)
    kept = np.setdiff1d(np.arange(12), list(left_out))
    reference = KernelRidge(alpha=0.1, kernel="precomputed")
    reference.fit(kernel[np.ix_(kept, kept)], (targets - targets.mean())[kept], weights[kept])
    found = ridge.Ridge(kernel, targets, weights).scores(np.array(list(left_out), int))
    assert_allclose(found, reference.predict(kernel[:, kept]), atol=1e-3)


def test_self_training_learns_words_that_no_labelled_row_holds():
    vectors, rng = clusters(TRUTH, 4.5), np.random.default_rng(0)
    texts = [" ".join(f"w{x}_{i}" for i in rng.integers(30, size=3)) for x in TRUTH]
    first = Head(problem(), [Vectors(vectors, vectors)]).scores()
    given = problem()
    refit = SelfTraining(
        vectors, ridge.word_counts(given.texts[:LABELLED] + texts[LABELLED:]), given
    )
    better = refit.scores(first, np.arange(LABELLED), given.targets)
    assert accuracy(better) > accuracy(first) + 0.1


@given(seeds)
def test_naive_bayes_scores_a_text_without_its_own_words(seed):
    rng = np.random.default_rng(seed)
    words, guesses = rng.random((12, 7), np.float32), rng.integers(3, size=12)
    marks = np.eye(3, dtype="f4")[guesses]
    refit = SelfTraining(
        words, sparse.csr_array(words), replace(problem(), targets=marks[:2], unlabelled=10)
    )
    found = refit._naive_bayes(refit._words, sparse.csr_array(marks.T @ words), guesses[2:])
    for row in range(12):
        others = (np.arange(12) != row) | (row < 2)
        counts, totals = (
            words[others].T @ marks[others] + 0.02,
            (words.T @ marks + 0.02).sum(axis=0),
        )
        assert_allclose(found[row], words[row] @ np.log(counts / totals), rtol=1e-3)


def test_text_without_spaces_is_counted_by_character():
    counts = ridge.word_counts(["送餐很快", "很快送到", "味道差"]).toarray()
    assert counts[0] @ counts[1] > 4 * counts[0] @ counts[2]


def test_self_training_is_kept_where_classes_are_clusters():
    vectors = clusters(TRUTH, 3.2)
    head = Head(problem(), [Vectors(vectors, vectors)])
    with_it, share, head.self_training = accuracy(head.scores()), head.self_training, 0
    assert share > 0.5
    assert with_it > accuracy(head.scores())


def test_the_first_token_counts_where_only_it_tells():
    topics = np.random.default_rng(1).integers(0, 3, len(TRUTH))
    head = Head(problem(), [Vectors(clusters(topics, 0.5), clusters(TRUTH, 2.5))])
    assert head.shares["first"] > 0.4
    assert accuracy(head.scores()) > 0.8


@pytest.mark.parametrize("order", [1, -1])
def test_the_rows_find_the_encoder_that_knows_their_classes(order):
    topics = np.random.default_rng(1).integers(0, 3, len(TRUTH))
    both = [clusters(TRUTH, 1.5), clusters(topics, 1.5, seed=1)][::order]
    assert accuracy(taught(*both).probabilities) > 0.95


def test_the_words_teach_where_the_encoder_knows_nothing():
    noise = clusters(np.zeros(len(TRUTH), int), 100)
    texts = [f"code{label} a{row} b{row} c{row}" for row, label in enumerate(TRUTH)]
    head = Head(replace(problem(texts), unlabelled=0), [Vectors(noise, noise)])
    assert accuracy(head.scores()) > 0.95
    assert accuracy(taught(noise, texts=texts).probabilities) > 0.95


@pytest.mark.parametrize("noise", [2.5, 4, 6])
def test_the_teacher_is_about_as_sure_as_it_is_right(noise):
    probabilities = taught(clusters(TRUTH, noise)).probabilities
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy(probabilities), abs=0.15)


def test_names_that_the_rows_contradict_hardly_count():
    targets = np.eye(3, dtype="f4")[[*TRUTH[:LABELLED], 0, 1, 2]]
    vectors = clusters(np.r_[TRUTH[:LABELLED], 1, 2, 0, TRUTH[LABELLED:]], 1)
    given = replace(problem(["t"] * len(vectors)), targets=targets, weights=np.ones(len(targets)))
    head = Head(replace(given, unlabelled=0), [Vectors(vectors, vectors)])
    assert accuracy(head.scores()) > 0.95


def test_fine_tuned_scores_count_unless_the_classes_are_topics():
    def fine_tune(seen, targets, steps, rng, progress):
        calls.append(seen)
        return lambda texts, _: Vectors(*[clusters(TRUTH, 1, seed=2)] * 2)

    calls, noise = [], clusters(np.zeros(len(TRUTH), int), 100)
    frozen, tuned = (taught(clusters(TRUTH, 5), noise, fine_tune=x) for x in (None, fine_tune))
    assert accuracy(tuned.probabilities) > accuracy(frozen.probabilities) + 0.1
    assert not taught(noise, clusters(TRUTH, 2), fine_tune=fine_tune).would_tune
    assert calls == [problem().texts[:LABELLED]]


@given(st.lists(any_text, min_size=1, max_size=5), st.integers(0, 30), seeds)
def test_spans_are_distinct_parts_of_the_texts(texts, count, seed):
    found = spans(texts, count, np.random.default_rng(seed))
    assert len(set(found)) == len(found) <= count
    assert all(x.strip() and any(x in text and x != text for text in texts) for x in found)


def test_text_without_spaces_has_spans_too():
    found = spans(["送餐很快味道也不错下次还会再点"], 200, np.random.default_rng(0))
    assert {"送餐", "味道也不"} <= set(found)


@given(st.lists(any_text, max_size=40), st.integers(1, 20), st.randoms())
def test_the_sample_is_bounded_distinct_and_free_of_the_order(texts, budget, rng):
    texts = list({text_key(text): text for text in texts if "\ud800" not in text}.values())
    left_out = texts[:3]
    chosen = sample(iter(texts * 2), left_out, budget)
    assert len(set(chosen)) == len(chosen) <= budget
    assert sum(map(len, chosen)) <= budget * CHARACTERS_A_TEXT
    assert all(text.strip() and text in texts[3:] for text in chosen)
    assert sample(rng.sample(texts, len(texts)), left_out, budget) == chosen
    assert set(sample(texts, left_out, 1000)) == {text for text in texts[3:] if text.strip()}


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(1, 100))
def test_batches_hold_every_row_within_the_limit(lengths, most):
    groups = batches(lengths, most)
    assert in_order(groups, list(map(np.array, groups))).tolist() == list(range(len(lengths)))
    assert all(len(x) == 1 or len(x) * max(lengths[i] for i in x) <= most for x in groups)


@pytest.mark.parametrize(
    ("label", "description", "text"),
    [
        ("card_not_working", None, "card not working"),
        ("MeanOfTransportation", "", "mean of transportation"),
        ("ATMSupport", "cash machines", "atm support: cash machines"),
        ("好", None, "好"),
        ("yes", None, "yes"),
        ("LABEL_1", "wants money back", "wants money back"),
        *((label, None, None) for label in (3, "1.5", "LABEL_1", "class A", True, "")),
    ],
)
def test_only_names_that_say_something_are_used(label, description, text):
    assert class_text(label, description) == text


def test_a_short_name_counts_only_among_telling_ones():
    assert class_texts(["w2", "taxes", "income"], {}) == ["w2", "taxes", "income"]
    assert class_texts(["c1", "c2", "c3"], {"c3": "praise"}) == [None, None, "praise"]
