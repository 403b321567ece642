"""What a model is asked to predict. To add a task, subclass `Task` and list it in `TASKS`."""

from collections.abc import Mapping, Sequence
from typing import Any

from tiercnn.tasks.classification import Classification
from tiercnn.tasks.multi_label import MultiLabel
from tiercnn.tasks.task import Task

CLASSIFICATION, MULTI_LABEL = Classification(), MultiLabel()
TASKS: dict[str, Task] = {task.name: task for task in (CLASSIFICATION, MULTI_LABEL)}


def choose_task(*columns: Sequence[Any], default: Task = CLASSIFICATION) -> Task:
    """The task that these columns of labels call for. Soft labels, as mappings, suit any."""
    firsts = (next((x for x in column if not isinstance(x, Mapping)), None) for column in columns)
    return MULTI_LABEL if any(isinstance(first, list) for first in firsts) else default
