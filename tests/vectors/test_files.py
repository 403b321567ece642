import gzip
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tiercnn import TiercnnError
from tiercnn.settings.resolve import requested_settings
from tiercnn.vectors.files import open_vectors, write_vector_file
from tiercnn.vectors.sources import load_word_tier

WORDS = ["the", "Paris", "café", "1984", "new york", "a\xa0b", "Good", "good"]
MATRIX = np.random.default_rng(0).normal(0, 0.5, (len(WORDS), 5)).astype(np.float32)
MATRIX[0, 0] = np.frombuffer(b"\n \n?", "<f4")[0]  # bytes that look like separators


def binary(words=WORDS, matrix=MATRIX, end=b"\n", count=None):
    spellings = [w if isinstance(w, bytes) else w.replace(" ", "_").encode() for w in words]
    entries = (b"%s %s%s" % (w, v.tobytes(), end) for w, v in zip(spellings, matrix, strict=True))
    return b"%d %d\n" % (count or len(words), matrix.shape[1]) + b"".join(entries)


def text(matrix=MATRIX, header=True, end="\n"):
    lines = [f"{w} {' '.join(map(str, v))}" for w, v in zip(WORDS, matrix, strict=True)]
    return (end.join([f"{len(WORDS)} 5"] * header + lines) + end).encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("vectors") / "no-telling-name"


def read(path, content):
    path.write_bytes(content)
    with open_vectors(path) as file:
        return {word: file.parse(word, raw) for word, raw in file}


def word_tier(path, texts, **settings):
    chosen = requested_settings({"recipe": "kim", "vectors": str(path), **settings})
    words = load_word_tier(chosen, texts, np.random.default_rng(0))
    vocabulary = json.loads(words.tokenizer_definition)["model"]["vocab"]
    return {word: words.vectors[row].astype(np.float32) for word, row in vocabulary.items()}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [binary(), binary(end=b""), text(), text(header=False), text(end=" \n"), text(end="\r\n")],
    ids=["binary", "binary without line feeds", "word2vec text", "GloVe", "fastText", "CRLF"],
)
def test_every_format_gives_the_same_matrix(path, content, pack):
    found = read(path, pack(content))
    assert [word.replace("_", " ") for word in found] == WORDS
    assert_array_equal(list(found.values()), MATRIX)


@pytest.mark.parametrize("name", ["words.bin", "words.vec"])
def test_written_vectors_read_back(tmp_path, name):
    write_vector_file(tmp_path / name, WORDS[:4], MATRIX[:4])
    found = read(tmp_path / "copy", (tmp_path / name).read_bytes())
    assert list(found) == WORDS[:4]
    assert_array_equal(list(found.values()), MATRIX[:4])


def test_a_word_cut_inside_a_character_is_skipped_and_counted(path):
    with pytest.warns(UserWarning, match="skipped 1 word"):
        found = read(path, binary([b"caf\xc3", "tea"], MATRIX[:2]))
    assert_array_equal(found.pop("tea"), MATRIX[1])
    assert not found


def test_a_header_that_counts_too_many_warns(path):
    with pytest.warns(UserWarning, match="counts 9 words; there are 8"):
        assert len(read(path, binary(count=9))) == 8


WITH_NAN = np.where(np.arange(8)[:, None] == 2, np.nan, MATRIX).astype(np.float32)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (binary()[:-9], "'good' is cut off"),
        (text()[:-25], "'good' is cut off"),
        (binary(matrix=WITH_NAN), "'café' holds nan"),
        (text(WITH_NAN), "'café' holds nan"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0" + bytes(99), "fastText model.*vec"),
        (b"", "no word vectors"),
        (b"text,label\nfine,yes\n", "no word vectors"),
    ],
)
def test_faults_are_named(path, content, cause):
    with pytest.raises(TiercnnError, match=cause):
        read(path, content)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from([b"", binary(), text()]), st.integers(0, 500), st.binary(max_size=40))
def test_any_bytes_give_vectors_or_an_error(path, start, cut, rest):
    try:
        found = read(path, start[:cut] + rest)
    except TiercnnError:
        return
    assert len({vector.shape for vector in found.values()}) <= 1


def test_lower_case_tokens_prefer_their_own_vector(path):
    path.write_bytes(binary())
    vectors = word_tier(path, ["Good"])
    assert_allclose([vectors["paris"], vectors["good"]], MATRIX[[1, 7]], atol=1e-3)
    assert_allclose(word_tier(path, ["Good"], lowercase=False)["Good"], MATRIX[6], atol=1e-3)


def test_a_large_file_is_streamed_keeping_training_words_and_the_commonest(path):
    matrix = np.ones((100_000, 100), np.float32)
    path.write_bytes(binary([f"w{n}" for n in range(len(matrix))], matrix))
    tracemalloc.start()
    vectors = word_tier(path, ["w99999 w1 novel"], extra_words=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(vectors) == ["[UNK]", "w0", "w1", "w2", "w3", "w99999", "novel"]
    assert peak < matrix.nbytes / 4


def test_unknown_words_match_the_variance_or_start_from_their_parts(path):
    path.write_bytes(binary(["good", "paris"], MATRIX[:2] * 4))
    texts = [" ".join(f"x{n}" for n in range(2000)), "ungoodparis"]
    vectors = word_tier(path, texts, unknown_words="parts")
    drawn = [vector for word, vector in vectors.items() if word[0] == "x"]
    assert np.var(drawn) == pytest.approx((MATRIX[:2] * 4).var(), rel=0.05)
    assert_allclose(vectors["ungoodparis"], MATRIX[:2].mean(axis=0) * 4, atol=0.01)
    assert np.abs(word_tier(path, texts, unknown_range=0.01)["x1"]).max() <= 0.0101


def test_chinese_is_cut_into_characters_unless_the_texts_come_in_words(path):
    path.write_bytes(binary(["很", "好", "好吃"], MATRIX[:3]))
    assert "吃" in word_tier(path, ["很好吃，好吃，很好"])
    assert "吃" not in word_tier(path, ["很 好吃"])
