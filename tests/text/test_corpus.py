import tempfile
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import FILLER, fruit

from tiercnn.network.batch import Batch
from tiercnn.text.corpus import TextSpool, build_corpus
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.text.words import WordRules


@given(st.lists(st.text(st.characters())))
def test_a_spool_gives_its_texts_back_twice(texts):
    with tempfile.TemporaryFile() as file:
        spool = TextSpool(file)
        for text in texts:
            spool.append(text)
        assert list(spool) == list(spool) == texts


def test_rows_of_a_corpus_equal_those_texts_encoded_alone(tmp_path):
    texts = ["", *fruit(4500)[0], "..."]
    encoder = Encoder(Tokenizer(WordRules().definition(FILLER)), "en")
    rows = np.array([4501, 3, 0, 2000, 1999, 4500, 3])
    for tiers in (1, 2):
        batch = Batch.of(build_corpus(texts, encoder, tiers, tmp_path), rows)
        taken = replace(batch.documents, tokens=batch.distinct_tokens[batch.documents.tokens])
        assert len(set(batch.distinct_tokens)) == len(batch.distinct_tokens)
        for name, expected in vars(encoder.for_tiers([texts[i] for i in rows], tiers)).items():
            assert_array_equal(getattr(taken, name), expected)
    assert not list(tmp_path.iterdir())
