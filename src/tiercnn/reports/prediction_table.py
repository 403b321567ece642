"""Predictions on a terminal."""

import shutil
from itertools import starmap
from typing import Any

from rich.cells import set_cell_size

from tiercnn.inference.model import Model, stored_of
from tiercnn.reports.highlights import amount
from tiercnn.reports.notices import printable
from tiercnn.tasks.targets import listed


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
