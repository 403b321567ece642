"""An explanation as coloured text: blue speaks for the label, and orange against it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from rich.console import Console
from rich.text import Text

from tiercnn.reports.notices import printable, printable_lines
from tiercnn.reports.terminal import print_table

_FOR, _AGAINST = (59, 130, 246), (249, 115, 22)
_LISTED_WORDS = 8
_FAINTEST = 0.05  # of the largest share

Explanation = dict[str, Any]


def amount(score: float) -> str:
    """A score in the user's own units, whatever their scale."""
    return f"{score:,.0f}" if 1e4 <= abs(score) < 1e15 else f"{score:.4g}"


def signed(share: float, explanation: Explanation) -> str:
    if "label" in explanation:
        return f"{share:+.2f}"
    return "+" * (share >= 0) + amount(share)


def highlights(text: str, explanation: Explanation) -> Iterator[tuple[str, float, str | None]]:
    """Pieces that join up to the text, each with its share and, if it stands out, a colour."""
    peak = max((abs(word["share"]) for word in explanation["words"]), default=0) or 1
    position = 0
    for word in explanation["words"]:
        if (strength := abs(word["share"]) / peak) >= _FAINTEST:
            full = _FOR if word["share"] > 0 else _AGAINST
            tint = bytes(round(255 + 0.7 * strength * (level - 255)) for level in full)
            yield text[position : word["start"]], 0.0, None
            yield word["text"], word["share"], f"#{tint.hex()}"
            position = word["end"]
    yield text[position:], 0.0, None


def print_explanation(text: str, explanation: Explanation) -> None:
    score, bias = explanation["score"], explanation["bias"]
    if "label" in explanation:
        print(f"{printable(explanation['label'])} ({explanation['probability']:.1%})", end=": ")
    show = partial(signed, explanation=explanation)
    print(f"score {show(score)} = bias {show(bias)} and words {show(score - bias)}\n")
    console = Console()
    if console.color_system and not console.no_color:
        coloured = Text()
        for piece, _, colour in highlights(text, explanation):
            coloured.append(printable_lines(piece), colour and f"#000000 on {colour}")
        console.print(coloured, end="\n\n")
    strongest = sorted(explanation["words"], key=lambda word: -abs(word["share"]))[:_LISTED_WORDS]
    for heading, parts in [("sentence", explanation["sentences"]), ("strongest words", strongest)]:
        rows = [[show(part["share"]), " ".join(part["text"].split())] for part in parts]
        print_table(["share", heading], rows, left=2)
        if heading == "sentence":
            print()
