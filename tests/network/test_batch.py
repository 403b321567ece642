from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tiercnn.arrays import offsets_of
from tiercnn.network.batch import Batch
from tiercnn.text.documents import Documents

nested_tokens = st.lists(st.lists(st.lists(st.integers(0, 40), max_size=9), max_size=4), min_size=1)


def flat(documents):
    sentences = [sentence for document in documents for sentence in document]
    tokens = np.array([token for sentence in sentences for token in sentence], np.int32)
    return Documents(
        tokens, *(offsets_of(list(map(len, level))) for level in (sentences, documents))
    )


def nested(batch):
    tokens = batch.distinct_tokens[batch.documents.tokens].tolist()
    sentences = [tokens[a:b] for a, b in pairwise(batch.documents.sentence_offsets)]
    return [sentences[a:b] for a, b in pairwise(batch.documents.document_offsets)]


@given(nested_tokens, st.lists(st.integers(0, 99), max_size=8))
def test_a_batch_holds_the_chosen_rows_and_each_token_once(documents, choices):
    rows = np.array(choices, np.int64) % len(documents)
    batch = Batch.of(flat(documents), rows)
    assert nested(batch) == [documents[row] for row in rows]
    assert len(set(batch.distinct_tokens)) == len(batch.distinct_tokens)


def test_token_dropout_deletes_its_share_as_the_key_decides():
    corpus, row = flat([[range(20_000)]]), np.array([0])
    first, again, other = (nested(Batch.of(corpus, row, 0.25, key))[0][0] for key in (1, 1, 2))
    assert first == again == sorted(first)
    assert len(first) == pytest.approx(15_000, rel=0.02)
    assert len(set(first) & set(other)) == pytest.approx(20_000 * 0.75**2, rel=0.02)
