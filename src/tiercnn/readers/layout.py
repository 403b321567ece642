"""How a file is read, as decided from its first rows. A model keeps that of its training file."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    label_separator: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    class_names: dict[str, str] = {}  # number as written -> name
    # Set only for a table without a header, whose columns are called column_1, column_2, ...
    column_count: Annotated[int, msgspec.Meta(gt=0, le=limits.COLUMNS)] | None = None
    delimiter: Annotated[str, msgspec.Meta(pattern=r'^[^"\r\n]\Z')] | None = None
    label_lines: bool = False  # the file was lines of `label text`
    label_columns: tuple[str, ...] = ()  # of 0 and 1, one a label
    ignored_labels: tuple[str, ...] = ()
    exact_labels: bool = False
    # These describe one file. Any later file has its own decided anew.
    format: str | None = None
    encoding: str | None = None
    quote: str | None = None
    sheet: str | None = None
    header_rows: int = 0
    # Of the model itself, whose file holds them elsewhere.
    labels: tuple[str, ...] = ()
    multi_label: bool = False

    def to_json(self) -> dict[str, Any]:
        """Keys at their default are left out."""
        content = msgspec.structs.asdict(self) | {"labels": None, "multi_label": None}
        return {key: list(x) if type(x) is tuple else x for key, x in content.items() if x}

    @classmethod
    def of(cls, manifest: Any) -> "Layout":
        """That of a model file's manifest, with the model's labels."""
        layout = cls.from_json(manifest.layout, manifest.labels)
        return msgspec.structs.replace(layout, multi_label=manifest.task == "multi-label")

    @classmethod
    def from_json(cls, content: Any, labels: Iterable[object] = ()) -> "Layout":
        try:
            layout = msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise TiercnnError(
                f"The model's file layout is damaged, or from a later release: {error}. "
                "Upgrade tiercnn."
            ) from None
        return msgspec.structs.replace(layout, labels=tuple(map(str, labels)))
