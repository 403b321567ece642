import json
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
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
