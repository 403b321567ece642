"""A model's answers on a terminal: predictions, and their explanations."""

import shutil
from functools import partial
from itertools import starmap
from typing import Any

from rich.cells import set_cell_size
from rich.console import Console
from rich.text import Text

from tiercnn.inference.explanation import Explanation
from tiercnn.inference.model import Model, stored_of
from tiercnn.reports.notices import printable, printable_lines
from tiercnn.reports.terminal import place_line, print_table
from tiercnn.tasks.targets import listed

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


class PredictionTable:
    """Prints each prediction as it comes, so the columns' widths are fixed beforehand."""

    def __init__(self, model: Model, top_k: int) -> None:
        labels, task = stored_of(model).manifest.labels, stored_of(model).task
        longest = max(len(printable(label)) for label in labels)
        self._width = max((longest + 9) * (task.labels_shown if top_k == 1 else 1), 18)
        self._print("label (probability)" if task.has_labels else "score", "text")

    def add(self, text: str, record: dict[str, Any], kept: dict[str, Any]) -> None:
        if "score" in record:
            answers = [] if record["score"] is None else [amount(record["score"])]
        else:
            answers = list(
                map(_answer, listed(record["label"]) or [None], listed(record["probability"]))
            )
        text = "".join(f"[{cell}] " for cell in kept.values()) + text[:1000]
        self._print(", ".join(answers) or "-", " ".join(text.split()))
        if "familiarity" in record:
            print(f"  familiarity {record['familiarity']:.1%}")
        others = [_answer(**candidate) for candidate in record.get("candidates", [])]
        for other in dict.fromkeys(
            [*others, *starmap(_answer, record.get("probabilities", {}).items())]
        ):
            if other not in answers:
                print(f"  {other}")

    def _print(self, answer: str, text: str) -> None:
        answer = answer.ljust(self._width + 2)
        room = max(shutil.get_terminal_size().columns - len(answer) - 2, 10)
        print(answer, set_cell_size(printable(text), room).rstrip())


def _answer(label: object, probability: float) -> str:
    return f"{'-' if label is None else printable(label)} ({probability:.1%})"
