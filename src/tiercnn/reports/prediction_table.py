"""Predictions on a terminal."""

import shutil
from collections.abc import Sequence
from typing import Any

from rich.cells import set_cell_size

from tiercnn.reports.notices import printable
from tiercnn.tasks.targets import listed
from tiercnn.tasks.task import Task


class PredictionTable:
    """Prints each prediction as it comes, so the columns' widths are fixed beforehand."""

    def __init__(self, labels: Sequence[object], task: Task, top_k: int) -> None:
        longest = max(len(printable(label)) for label in labels)
        self._width = max((longest + 9) * (task.labels_shown if top_k == 1 else 1), 18)
        self._print("label (probability)", "text")

    def add(self, text: str, record: dict[str, Any]) -> None:
        label, probability = record["label"], record["probability"]
        answers = list(map(_answer, listed(label) or [None], listed(probability)))
        self._print(", ".join(answers) or "-", " ".join(text[:1000].split()))
        for candidate in record.get("candidates", []):
            if (other := _answer(**candidate)) not in answers:
                print(f"  {other}")

    def _print(self, answer: str, text: str) -> None:
        answer = answer.ljust(self._width + 2)
        room = max(shutil.get_terminal_size().columns - len(answer) - 2, 10)
        print(answer, set_cell_size(printable(text), room).rstrip())


def _answer(label: object, probability: float) -> str:
    return f"{'-' if label is None else printable(label)} ({probability:.1%})"
