"""The record of an explanation: tokens' shares, summed by word and by sentence."""

from bisect import bisect_right
from collections.abc import Iterator
from html import escape
from itertools import islice
from typing import Any

from tiercnn.inference.shares import token_shares
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.documents import Encoder

_FOR, _AGAINST = (59, 130, 246), (249, 115, 22)  # blue and orange
_FAINTEST = 0.05  # of the largest share


class Explanation(dict[str, Any]):
    """The record that docs/outputs.md describes. A notebook shows it as coloured text."""

    def __init__(self, record: dict[str, Any], text: str) -> None:
        super().__init__(record)
        self.text, self.place = text, dict[str, Any]()  # its row and kept cells, if it has them

    def to_dict(self) -> dict[str, Any]:
        """As `tiercnn explain --json` prints it."""
        return self.place | self

    def highlights(self) -> Iterator[tuple[str, float, str | None]]:
        """Pieces that join up to the text, each with its share and, if it stands out, a colour."""
        peak = max((abs(word["share"]) for word in self["words"]), default=0) or 1
        position = 0
        for word in self["words"]:
            if (strength := abs(word["share"]) / peak) >= _FAINTEST:
                full = _FOR if word["share"] > 0 else _AGAINST
                tint = bytes(round(255 + 0.7 * strength * (level - 255)) for level in full)
                yield self.text[position : word["start"]], 0.0, None
                yield word["text"], word["share"], f"#{tint.hex()}"
                position = word["end"]
        yield self.text[position:], 0.0, None

    def _repr_html_(self) -> str:
        said = f"{self['score']:.4g}"
        if "label" in self:
            said = f"{self['label']} ({self['probability']:.1%})"
        marked = (
            f'<mark style="background: {colour}" title="{share:+.3g}">{escape(piece)}</mark>'
            if colour
            else escape(piece)
            for piece, share, colour in self.highlights()
        )
        text = "".join(marked)
        return f'<b>{escape(said)}</b><p dir="auto" style="white-space: pre-wrap">{text}</p>'


def explanation(stored: StoredModel, encoder: Encoder, text: str, column: int) -> dict[str, Any]:
    """`score`, `bias`, `sentences` and `words`. Offsets count the characters of `text`."""
    tiers, spans = len(stored.manifest.tiers), encoder.located(text).spans.tolist()
    score, bias, shares = token_shares(stored, encoder.for_tiers([text], tiers), column)

    def part(start: int, end: int, share: float) -> dict[str, Any]:
        return {"start": start, "end": end, "share": share, "text": text[start:end]}

    remaining = iter(shares.tolist())
    words = [
        part(a, b, sum(islice(remaining, count))) for a, b, count in encoder.words(text, tiers)
    ]
    starts, sums = [start for start, _ in spans], [0.0] * len(spans)
    for word in words:
        sums[max(bisect_right(starts, word["start"]) - 1, 0)] += word["share"]
    parts = [part(a, b, share) for (a, b), share in zip(spans, sums, strict=True)]
    return {"score": score, "bias": bias, "sentences": parts, "words": words}
