import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tiercnn.text.sentences import (
    LONGEST_SENTENCE,
    each_sentence,
    placed_sentences,
    span_of,
    well_formed,
)

# Saved models depend on these boundaries. If a new splitter moves one, it needs a new format.
BOUNDARIES = [
    ("en", ["Arrived late. ", "Still, I love it."]),
    ("en", ["A title", "\n\n", "Good one.", "Bad one!", "No space"]),
    ("en", ["Mr. Lee paid $3.50 in the U.S. last year. ", "Why?"]),
    ("en", ["one line\nruns on"]),
    ("en", ["it 's bad . ", "really bad . ", "no"]),
    ("en", ['He said "Stop. Now." and left. ', "Fine."]),
    ("en", ["See example.com/a.html for more. ", "Thanks"]),
    ("en", ["Café fermé.\xa0", "Désolé."]),
    ("en", ["很快，好吃。", "味道足！", "量大"]),
    ("de", ["Am 3. Mai kam z. B. nichts. ", "Schade."]),
]
PIECES = [*"aJ .!?\n\r\"'(“。é\xa0\x85\u3000\ud800", "Mr.", "\n\n", ". "]


def split_sentences(text, language):
    return list(each_sentence(text, language))


@pytest.mark.parametrize(("language", "pieces"), BOUNDARIES)
def test_boundaries_stay_where_they_are(language, pieces):
    assert split_sentences("".join(pieces), language) == pieces


@settings(max_examples=400)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
@example("J\xa0.")
def test_spans_cover_every_character_but_white_space(text):
    spans = [span_of(*placed) for placed in placed_sentences(text, "en")]
    assert "".join("".join(text[a:b].split()) for a, b in spans) == "".join(text.split())
    assert "".join(split_sentences(well_formed(text), "en")) == well_formed(text)


@pytest.mark.parametrize("unit", ["word ", "x", "é\n\n", "'a' b. ", "A good sentence. ", "😀"])
def test_long_texts_lose_nothing(unit):
    pieces = split_sentences(unit * 9000, "en")
    assert "".join(pieces) == unit * 9000
    assert max(map(len, pieces)) <= LONGEST_SENTENCE


def test_long_texts_are_cut_between_sentences_or_else_words():
    assert set(split_sentences("A good sentence. " * 900, "en")) == {"A good sentence. "}
    assert all(piece.endswith("worded ") for piece in split_sentences("worded " * 900, "en"))
