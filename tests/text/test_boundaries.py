import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import any_text, punctuated

from tiercnn.text import boundaries as rule
from tiercnn.text import documents
from tiercnn.text.documents import Encoder
from tiercnn.text.sentences import well_formed
from tiercnn.text.tokenizer import BLANK_LINE, Tokenizer
from tiercnn.text.word_cache import BREAK
from tiercnn.text.words import WordRules

ANY_TOKENIZER = [
    "Arrived late. |Still, I love it.",
    "A title\n\n|Good one. |Bad one! |Why?! |No end",
    "A title\r\n \r\n|one line\nruns on",
    "Mr. Lee paid $3.50 in the U.S. last year. |Dr. J. Smith didn't. |See No. 5 first.",
    'He said "Stop." |"Why?" |(Nobody knew.) |Well... |Fine.',
    "很快，好吃。|味道足！|量大",
    "これは「本」です。|そうですか？|はい",
    "هل وصل؟ |نعم.",
    "यह अच्छा है। |वह नहीं।",
]
WITH_SUBWORDS = ["Good one.|Bad one!|No space", "See example.com for more. |Thanks", "Yahoo!, too"]


def encoder_of(definition):
    tokenizer = Tokenizer(definition)
    return Encoder(tokenizer, "en", rule.token_kinds(definition, tokenizer.size))


@pytest.fixture(scope="module")
def encoders(english_vectors, multilingual_definition):
    words = dict.fromkeys(re.findall(r"[a-z]+|\d+|\S", " ".join(ANY_TOKENIZER).lower()))
    definitions = english_vectors.tokenizer_definition, multilingual_definition
    return list(map(encoder_of, [*definitions, WordRules(stops=True).definition(words)]))


@pytest.mark.parametrize("marked", ANY_TOKENIZER + WITH_SUBWORDS)
def test_the_rule_finds_these_sentences(encoders, marked):
    text = marked.replace("|", "")
    for encoder in encoders[: 2 if marked in WITH_SUBWORDS else 3]:
        if "؟" in text and encoder is encoders[0]:  # the English vocabulary lacks it
            continue
        found = [text[start:end] for start, end in encoder.located(text).spans]
        assert found == [sentence.strip() for sentence in marked.split("|")]


def plain_sentences(kinds, tokens):
    """Each place is judged by looking back, with nothing carried along."""
    sentences, quotes, paragraph = [], 0, []
    for token in tokens:
        if token == BREAK:
            paragraph = []
            continue
        kind = int(kinds[token])
        closes = bool(kind & rule.CLOSER or (kind & rule.QUOTE and quotes % 2))
        quotes += bool(kind & rule.QUOTE)
        before = [(0, False)] * 3 + paragraph
        is_decimal = before[-2][0] & rule.BEFORE_NUMBER and before[-1][0] & rule.PERIOD
        while before[-1][1] and not before[-1][0] & rule.END:
            before.pop()
        (third, _), (word, _), (mark, _) = before[-3:]
        is_shortened = mark & rule.PERIOD and word & rule.SHORTENED and not third & rule.CLOSER
        goes_on = closes or kind & rule.CONTINUES or (is_decimal and kind & rule.NUMBER)
        if not paragraph or (mark & rule.END and not is_shortened and not goes_on):
            sentences.append([])
        sentences[-1].append(token)
        paragraph.append((kind, closes))
    return sentences


@settings(max_examples=200)
@given(st.lists(punctuated | any_text, max_size=4))
def test_the_kernel_equals_a_plain_reference(encoders, texts):
    for encoder in encoders:
        found = encoder.in_sentences(texts)
        sentences = [x.tolist() for x in np.split(found.tokens, found.sentence_offsets[1:-1])]
        for row, text in enumerate(texts):
            paragraphs = BLANK_LINE.split(well_formed(text).strip())
            tokens = [
                x for each in paragraphs for x in [*encoder.tokenizer.ask_library([each])[0], BREAK]
            ]
            ours = sentences[slice(*found.document_offsets[row : row + 2])]
            assert ours == plain_sentences(encoder.kinds, tokens)


@given(punctuated | any_text)
def test_spans_and_words_share_out_the_text_and_its_tokens(encoders, text):
    for encoder in encoders:
        document, spans = encoder.located(text)
        assert len(spans) == len(document.sentence_offsets) - 1
        assert sum(count for *_, count in encoder.words(text, 2)) == len(document.tokens)
        if len(spans):
            assert "".join("".join(text[a:b].split()) for a, b in spans) == "".join(text.split())


def test_a_long_sentence_is_cut_and_a_long_text_keeps_its_blank_lines(encoders, monkeypatch):
    lengths = np.diff(encoders[0].in_sentences(["word " * 1100 + ". Next"]).sentence_offsets)
    assert lengths.tolist() == [512, 512, 77, 1]
    for most in range(15, 30):
        monkeypatch.setattr(documents, "_CHARACTERS_AT_ONCE", most)
        found = encoders[0].in_sentences(["a title \r\n \r\n" * 20])
        assert np.diff(found.sentence_offsets).tolist() == [2] * 20
