"""What a model remembers of its training file. The JSON form is part of the model format."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits


@dataclass(frozen=True)
class Layout:
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    label_separator: str | None = None
    class_names: dict[str, str] = field(default_factory=dict)  # number as written -> name
    # Set only for a table without a header, whose columns are called column_1, column_2, ...
    column_count: int | None = None
    delimiter: str | None = None
    label_lines: bool = False  # the file was lines of `label text`

    def to_json(self) -> dict[str, Any]:
        """Keys at their default are left out."""
        content = {**asdict(self), "text_columns": list(self.text_columns)}
        return {key: value for key, value in content.items() if value}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Layout":
        if not isinstance(content, dict):
            raise TiercnnError("The model's file layout is damaged: it is not a JSON object.")
        given = {key: value for key, value in content.items() if value is not None}
        for key, value in given.items():
            if key not in _CHECKS:
                raise TiercnnError(
                    f"The model's file layout has the key {key!r}, "
                    "which this release does not know. Upgrade tiercnn."
                )
            if not _CHECKS[key](value):
                raise TiercnnError(f"The model's file layout is damaged: {key!r} is not valid.")
        return cls(**{**given, "text_columns": tuple(given.get("text_columns", ()))})


def _all_strings(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


_CHECKS: dict[str, Callable[[Any], bool]] = {
    "text_columns": lambda value: isinstance(value, list) and _all_strings(value),
    "label_column": lambda value: isinstance(value, str),
    "label_separator": lambda value: isinstance(value, str) and value != "",
    "class_names": lambda value: (
        isinstance(value, dict) and _all_strings([*value, *value.values()])
    ),
    "column_count": lambda value: type(value) is int and 0 < value <= limits.COLUMNS,
    "delimiter": lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n',
    "label_lines": lambda value: isinstance(value, bool),
}
