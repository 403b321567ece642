"""An explanation on a terminal."""

from functools import partial

from rich.console import Console
from rich.text import Text

from tiercnn.inference.explanation import Explanation
from tiercnn.reports.notices import printable, printable_lines
from tiercnn.reports.terminal import place_line, print_table

_LISTED_WORDS = 8


def amount(score: float) -> str:
    """A score in the user's own units, whatever their scale."""
    return f"{score:,.0f}" if 1e4 <= abs(score) < 1e15 else f"{score:.4g}"


def signed(share: float, explanation: Explanation) -> str:
    if "label" in explanation:
        return f"{share:+.2f}"
    return "+" * (share >= 0) + amount(share)


def print_explanation(explanation: Explanation) -> None:
    if explanation.place:
        print(f"\n{place_line(explanation.place)}")
    score, bias = explanation["score"], explanation["bias"]
    if "label" in explanation:
        print(f"{printable(explanation['label'])} ({explanation['probability']:.1%})", end=": ")
    show = partial(signed, explanation=explanation)
    print(f"score {show(score)} = bias {show(bias)} and words {show(score - bias)}\n")
    console = Console()
    if console.color_system and not console.no_color:
        coloured = Text()
        for piece, _, colour in explanation.highlights():
            coloured.append(printable_lines(piece), colour and f"#000000 on {colour}")
        console.print(coloured, end="\n\n")
    strongest = sorted(explanation["words"], key=lambda word: -abs(word["share"]))[:_LISTED_WORDS]
    for heading, parts in [("sentence", explanation["sentences"]), ("strongest words", strongest)]:
        rows = [[show(part["share"]), " ".join(part["text"].split())] for part in parts]
        print_table(["share", heading], rows, left=2)
        if heading == "sentence":
            print()
