"""What a user gives beside labelled rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tiercnn.tasks.targets import Label
from tiercnn.teachers.interface import Classifier, Encoder


@dataclass(frozen=True)
class Unlabelled:
    texts: Iterable[str] | None = None  # can be iterated more than once
    classes: Mapping[Label, str | None] = field(default_factory=dict)  # each one's description
    teacher: Encoder | Classifier | None = None  # if it has been opened already
