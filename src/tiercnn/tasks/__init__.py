"""What a model is asked to predict. To add a task, subclass `Task` and list it in `TASKS`."""

from collections.abc import Mapping, Sequence
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.tasks.classification import Classification
from tiercnn.tasks.multi_label import MultiLabel
from tiercnn.tasks.regression import Regression
from tiercnn.tasks.task import Task

CLASSIFICATION, MULTI_LABEL, REGRESSION = Classification(), MultiLabel(), Regression()
TASKS: dict[str, Task] = {task.name: task for task in (CLASSIFICATION, MULTI_LABEL, REGRESSION)}


def choose_task(
    *columns: Sequence[Any], asked: str = "auto", default: Task = CLASSIFICATION
) -> Task:
    """The task that was asked for, or that these columns call for. Soft labels suit any."""
    firsts = (next((x for x in column if not isinstance(x, Mapping)), None) for column in columns)
    has_lists = any(isinstance(first, list) for first in firsts)
    if asked == "auto":
        return MULTI_LABEL if has_lists else default
    task = CLASSIFICATION if asked == "classification" else TASKS[asked]
    if has_lists and task != MULTI_LABEL:
        raise TiercnnError(f"The rows have lists of labels, which the task {asked} cannot take.")
    return task
