"""Text that is not English needs no option, and gives a small model."""

import json
from functools import cache

import pytest
from numpy.testing import assert_array_equal
from support import write_csv

from tiercnn import load
from tiercnn.settings.schema import ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors import language, transformer
from tiercnn.vectors.pruning import pruned

pytestmark = pytest.mark.usefixtures("multilingual_definition")

# Model-written.
GERMAN = {
    "Lieferung": [
        "Mein Paket ist immer noch nicht angekommen.",
        "Wann wird meine Bestellung endlich geliefert?",
        "Der Bote hat das Paket beim Nachbarn abgegeben.",
        "Die Sendung liegt seit einer Woche im Lager.",
    ],
    "Rechnung": [
        "Der Betrag wurde zweimal von meinem Konto abgebucht.",
        "Auf der Rechnung steht ein falscher Preis.",
        "Wann bekomme ich mein Geld zurück?",
        "Meine Kreditkarte wurde bei der Zahlung abgelehnt.",
    ],
}
TEXTS = [text for texts in GERMAN.values() for text in texts]


def test_the_vectors_follow_the_language(monkeypatch):
    monkeypatch.setattr(language, "Tokenizer", cache(Tokenizer))
    for text, vectors in [
        ("My parcel is late. 😡😡😡 👎🏽", ENGLISH_VECTORS),
        (
            "Laparoscopic cholecystectomy is advised, as the gallbladder is inflamed.",
            ENGLISH_VECTORS,
        ),
        ("Mon colis n'est toujours pas arrivé, et personne ne répond.", MULTILINGUAL_VECTORS),
        ("Посылка до сих пор не пришла.", MULTILINGUAL_VECTORS),
        ("送餐太慢，饭都凉了。", MULTILINGUAL_VECTORS),
    ]:
        assert language.with_vectors(Settings(), [text], 1).vectors == vectors
    given = Settings(vectors=ENGLISH_VECTORS)
    assert language.with_vectors(given, TEXTS, len(TEXTS)) == given


def test_a_few_german_rows_give_a_small_taught_model(tiercnn, tmp_path):
    labels = [label for label, texts in GERMAN.items() for _ in texts]
    write_csv(tmp_path / "de.csv", ["text", "label"], TEXTS, labels)
    printed = tiercnn("train", tmp_path / "de.csv", "-o", model := tmp_path / "m", "--epochs", 10)
    assert "the multilingual ones are used" in printed.err
    assert f"Taught by {MULTILINGUAL_VECTORS} (frozen)" in printed.out
    assert model.stat().st_size < 50e6
    assert load(model).predict(["Wo bleibt mein Paket?", "Der Preis stimmt nicht."]) == [*GERMAN]


def test_pruning_keeps_the_vectors_of_shared_tokens_and_shows_no_other():
    whole = transformer.from_hub(MULTILINGUAL_VECTORS, 3.0)
    texts = [*TEXTS, "Das Fahrrad fehlt.", "Ein Fahrrad kam."]
    words, other = (pruned(whole, [*texts, name, name], 9000) for name in ("Helsinki", "Nairobi"))
    assert words.tokenizer_definition == other.tokenizer_definition
    assert (
        len(json.loads(words.tokenizer_definition)["model"]["vocab"]) == len(words.vectors) < 9100
    )
    old, new = (Tokenizer(each.tokenizer_definition) for each in (whole, words))
    shared = ["Paket Fahrrad <mask>"]
    assert_array_equal(words.vectors[new.encode(shared)[0]], whole.vectors[old.encode(shared)[0]])
    assert new.unknown_id not in new.encode(["Übergrößenträger, 25 € żółć?"])[0]
