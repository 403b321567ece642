import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from robustness import KINDS, dressed
from support import fruit, seeds

from tiercnn import TextClassifier, read
from tiercnn.network.batch import Batch
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer, spellings
from tiercnn.training.data.noise import Noise

TEXTS = [*fruit(60)[0], "", "One more telephone."]


@pytest.fixture(scope="module")
def parts(english_vectors):
    tokenizer = Tokenizer(definition := english_vectors.tokenizer_definition)
    corpus = Encoder(tokenizer, "en").in_sentences(TEXTS * 20)
    counts = np.bincount(corpus.tokens, minlength=tokenizer.size)
    counts[tokenizer.encode(["telephone"])[0]] = 1
    return corpus, Noise.of(definition, tokenizer, counts, 100, np.random.default_rng(0)), tokenizer


def sentences(batch):
    tokens = batch.distinct_tokens[batch.documents.tokens]
    return [x.tolist() for x in np.split(tokens, batch.documents.sentence_offsets[1:-1])]


def can_be_made(noise, clean, noisy):
    """Whether `noisy` is fillers, then each clean token or a slip of it, then fillers."""
    fillers, slips = set(noise.fillers.tolist()), np.split(noise.slips, noise.slip_offsets[1:-1])
    ends = {at for at in range(len(noisy) + 1) if set(noisy[:at]) <= fillers}
    for token in clean:
        first = noise.first_slip[token]
        forms = [[token], *(x.tolist() for x in slips[first : first + 16] if first >= 0)]
        ends = {at + len(x) for at in ends for x in forms if noisy[at : at + len(x)] == x}
    return any(set(noisy[at:]) <= fillers for at in ends)


@given(seeds, st.lists(st.integers(0, len(TEXTS) - 1), min_size=1, max_size=12))
def test_noise_only_adds_fillers_and_slips(parts, seed, rows):
    corpus, noise, _ = parts
    clean = Batch.of(corpus, np.array(rows))
    noisy = noise.added_to(clean, np.random.default_rng(seed))
    assert_array_equal(noisy.distinct_tokens[: len(clean.distinct_tokens)], clean.distinct_tokens)
    assert len(set(noisy.distinct_tokens.tolist())) == len(noisy.distinct_tokens)
    assert_array_equal(noisy.documents.document_offsets, clean.documents.document_offsets)
    for pair in zip(sentences(clean), sentences(noisy), strict=True):
        assert can_be_made(noise, *pair)


def test_it_is_drawn_anew_and_no_filler_may_tell_a_class(parts, english_vectors):
    corpus, noise, tokenizer = parts
    clean = Batch.of(corpus, np.arange(200))
    drawn = [sentences(noise.added_to(clean, np.random.default_rng(seed))) for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2] != sentences(clean)
    assert tokenizer.encode(["telephone"])[0][0] not in noise.fillers
    spelled = spellings(english_vectors.tokenizer_definition)
    words = {"house", "<", "very", "golden"}
    assert words & {spelled[x][0] for x in noise.fillers.tolist()} == {"house", "<"}
    counts = np.ones(tokenizer.size, int)  # among many rare words, a common one tells nothing
    counts[very := tokenizer.encode(["very"])[0]] = 1000
    definition, rng = english_vectors.tokenizer_definition, np.random.default_rng(0)
    assert_array_equal(Noise.of(definition, tokenizer, counts, 2, rng).fillers, very)


def test_a_default_model_holds_up_on_dressed_messages(data_dir, english_vectors):
    texts, labels = read(sorted((data_dir / "banking77").glob("train*")))
    messages, scores = dressed(texts[1::10], KINDS[3], development=True), []
    for settings in ({}, {"noise": False}):
        model = TextClassifier(settings=settings, epochs=8, filters=128)
        scores.append(model.fit(texts[::3], labels[::3]).score(messages, labels[1::10]))
    assert scores[0] > scores[1] + 0.03
