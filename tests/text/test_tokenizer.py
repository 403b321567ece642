import json
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tiercnn import read
from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
from tiercnn.text.word_pieces import NO_PIECES
from tiercnn.text.words import WordRules, WordSplitter

AWKWARD = [
    *"aBΣς .,'’\n\t\r\x85\xa0\x00\x1c\u0301\u0600\u200d\u3000很İß[]<>#▁😀¨",
    *["[SEP]", "<mask>", "<s>", "love", "n't", "'s", "x" * 101, " ", " "],
]
texts = st.text(max_size=30) | st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["english", "multilingual", "words", "unsplittable"])
def tokenizers(request):
    if request.param == "english":
        definition = request.getfixturevalue("english_vectors").tokenizer_definition
    elif request.param == "multilingual":
        definition = request.getfixturevalue("multilingual_definition")
    else:
        definition = WordRules().definition(["a", "b", "love", "n't", "'s", "很", "σ", ",", "a b"])
        if request.param == "unsplittable":  # a whole text is one token, spaces and all
            definition = json.dumps(json.loads(definition) | {"pre_tokenizer": None})
    return library_tokenizer(definition), Tokenizer(definition), Tokenizer(definition, 4)


@settings(max_examples=300)
@given(batch=st.lists(texts, max_size=5))
@example(batch=["a b", "x\x85y", "Σ \u200d\u0301love", "ΑΣ.Β", "", " ", "a[SEP]b"])
def test_ids_equal_the_librarys_whatever_the_cache_holds(tokenizers, batch):
    library, *ours = tokenizers
    expected = [library.encode(text, add_special_tokens=False).ids for text in batch]
    for tokenizer in ours:
        ids, offsets = tokenizer.encode(batch)
        assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == expected


def test_the_default_tokenizer_neither_pads_nor_truncates(english_vectors):
    _, offsets = Tokenizer(english_vectors.tokenizer_definition).encode(["good", "good " * 900])
    assert offsets.tolist() == [0, 1, 901]


def test_words_keep_every_script_whole():
    split = WordSplitter(WordRules())
    assert split("I don't (it's fine), ok?") == [
        "i",
        "do",
        "n't",
        "(",
        "it",
        "'s",
        "fine",
        ")",
        ",",
        "ok",
        "?",
    ]
    assert split("Größe हिन्दी Привет می\u200cروم") == ["größe", "हिन्दी", "привет", "می\u200cروم"]
    assert split("很快ok 😀") == ["很", "快", "ok", "😀"]
    assert WordSplitter(WordRules(False, split_characters=False))("很快 OK") == ["很快", "OK"]


@given(st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join), st.booleans(), st.booleans())
def test_the_vocabulary_is_counted_as_the_library_will_split(text, lowercase, split_characters):
    rules = WordRules(lowercase, split_characters)
    vocabulary = list(WordSplitter(rules).count([text]))
    ids, _ = Tokenizer(rules.definition(vocabulary)).encode([text])
    assert ids.tolist() == [vocabulary.index(word) + 1 for word in WordSplitter(rules)(text)]
    assert WordRules.behind(rules.definition(vocabulary)) == (rules, vocabulary)


def word_pieces(pieces, lowercase):
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys(["[UNK]", "#", *pieces]))}
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    normalizer = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
    return json.dumps(
        json.loads(WordRules().definition([]))
        | {
            "normalizer": normalizer | {"strip_accents": None, "lowercase": lowercase},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": model | {"max_input_chars_per_word": 6, "vocab": vocabulary},
        }
    )


@given(
    st.lists(st.from_regex(r"(#{1,2})?[abA1]{0,3}", fullmatch=True).filter(bool), max_size=30),
    st.booleans(),
    st.text("abA1é# ", max_size=60),
)
def test_word_pieces_equal_the_librarys_in_any_vocabulary(pieces, lowercase, text):
    definition = word_pieces(pieces, lowercase)
    ours = Tokenizer(definition, 100)
    assert ours._pieces is not NO_PIECES
    expected = library_tokenizer(definition).encode(text, add_special_tokens=False).ids
    assert ours.encode([text])[0].tolist() == expected


def test_long_words_that_end_alike_are_told_apart():
    words = [start + "x" * length for length in (14, 15, 16, 300, 1100) for start in ("a", "b", "")]
    words += ["\x00y", "y", "\x00\x00y"]
    definition = json.loads(WordRules().definition(dict.fromkeys(words)))
    definition["pre_tokenizer"] = {"type": "WhitespaceSplit"}
    ids, _ = Tokenizer(json.dumps(definition)).encode([" ".join(words)] * 2)
    assert ids.tolist() == [definition["model"]["vocab"][word] for word in words] * 2


def test_real_reviews_get_the_librarys_ids(english_vectors, data_dir):
    reviews = read(data_dir / "amazon/test.csv.gz")[0][:1500]
    library = library_tokenizer(english_vectors.tokenizer_definition)
    expected = [library.encode(text, add_special_tokens=False).ids for text in reviews]
    ids, offsets = Tokenizer(english_vectors.tokenizer_definition).encode(reviews)
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == expected
