"""The rule's sentence boundaries beside those of sentencex, on training texts."""

import random
from dataclasses import replace

from few_label_data import LANGUAGES, parts
from harness import main, print_table

from tiercnn.settings.schema import ENGLISH_VECTORS, MULTILINGUAL_VECTORS
from tiercnn.text.boundaries import token_kinds
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.transformer import hub_tokenizer

CODES = dict(zip(LANGUAGES, ("fr", "hi", "ar", "ja"), strict=True)) | {"waimai": "zh"}
SETS = "dbpedia", "amazon", *CODES


def boundaries(name: str) -> tuple[list[str], set[tuple[int, int]], set[tuple[int, int]]]:
    """The texts, and (text, place) of each later sentence's start: ours, and those of sentencex."""
    texts = parts(name)[0][0][:3000]
    if name in LANGUAGES:  # these are single sentences
        texts = [" ".join(texts[first : first + 5]) for first in range(0, len(texts), 5)]
    definition = hub_tokenizer(MULTILINGUAL_VECTORS if name in CODES else ENGLISH_VECTORS)
    theirs = Encoder(tokenizer := Tokenizer(definition), CODES.get(name, "en"))
    ours = replace(theirs, kinds=token_kinds(definition, tokenizer.size))
    found = (
        {(row, start) for row, x in enumerate(texts) for start, _ in encoder.located(x).spans[1:]}
        for encoder in (ours, theirs)
    )
    return texts, *found


def agreement() -> None:
    """In %: the share of each side's boundaries that the other has too."""
    lines = []
    for name in SETS:
        _, ours, theirs = boundaries(name)
        lines.append([name, *(f"{100 * len(ours & theirs) / len(x):.1f}" for x in (ours, theirs))])
    print_table(["", "of the rule's", "of those of sentencex"], lines)


def differences() -> None:
    """Some boundaries that only one side has."""
    for name in SETS:
        texts, ours, theirs = boundaries(name)
        for side, only in ("rule", ours - theirs), ("sentencex", theirs - ours):
            for row, at in random.Random(0).sample(sorted(only), min(len(only), 12)):
                print(name, side, repr(f"{texts[row][:at][-30:]}|{texts[row][at:][:20]}"))


if __name__ == "__main__":
    main(agreement, differences)
