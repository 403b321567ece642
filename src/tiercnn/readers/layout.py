"""How a file is read: what the user says of it, and the `Layout` that is then decided."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert, structs

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits, names

Column = str | int  # a name, or a position from 1

QUOTES = "double", "backslash", "single", "none"
WORKBOOK_FORMATS = "xlsx", "xls", "ods"
_TREE_FORMATS = "sst1", "sst2", "sst1-phrases", "sst2-phrases"
FIXED_FORMATS = "fasttext", "label-text", "lines", "folders", *_TREE_FORMATS  # in their columns
FORMATS = "csv", "tsv", "json", "jsonl", "parquet", *WORKBOOK_FORMATS, *FIXED_FORMATS
_NAME = re.compile(r"[\w\s]{1,40}")


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """A model keeps that of its training file."""

    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    label_separator: Annotated[str, Meta(min_length=1)] | None = None
    class_names: dict[str, str] = {}  # number as written -> name
    column_count: Annotated[int, Meta(gt=0, le=limits.COLUMNS)] | None = None  # if no header
    delimiter: Annotated[str, Meta(pattern=r'^[^"\r\n]\Z')] | None = None  # None for one column
    label_lines: bool = False  # the file was lines of `label text`
    label_columns: tuple[str, ...] = ()  # of 0 and 1, in place of `label_column`
    ignored_labels: tuple[str, ...] = ()
    exact_labels: bool = False
    # These describe one file. Any later file has its own decided anew.
    format: str | None = None
    encoding: str | None = None
    quote: str | None = None
    padded: bool = False  # spaces follow each delimiter
    escaped: bool = False  # a cell may have a ' that keeps it from being a formula
    sheet: str | None = None
    skipped_lines: int = 0  # above the header, or else above the first row
    header_rows: int = 0
    numbered: bool = False  # a line of `label text` that begins with no number has no label
    split_column: str | None = None
    # Of the model itself, whose file holds them elsewhere.
    labels: tuple[str, ...] = ()
    multi_label: bool = False

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.label_columns or (() if self.label_column is None else (self.label_column,))

    def but(self, **fields: Any) -> "Layout":
        return structs.replace(self, **fields)

    def to_json(self) -> dict[str, Any]:
        """Keys at their default are left out."""
        content = structs.asdict(self.but(labels=(), multi_label=False))
        return {key: list(x) if type(x) is tuple else x for key, x in content.items() if x}

    @classmethod
    def of(cls, manifest: Any) -> "Layout":
        """That of a model file's manifest, with the model's labels."""
        try:
            layout = convert(manifest.layout, cls).but(labels=tuple(map(str, manifest.labels)))
        except ValidationError as error:
            fault = f"The model's file layout is damaged, or from a later release: {error}."
            raise TiercnnError(f"{fault} Upgrade tiercnn.") from None
        return layout.but(multi_label=manifest.task == "multi-label")


class NoLabelsError(TiercnnError):
    """A file has text but no column of labels."""


@dataclass(frozen=True)
class ReadOptions:
    text: tuple[Column, ...] = ()
    label: Column | tuple[Column, ...] | None = None
    header: bool | None = None
    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label_separator: str | None = None
    ignored_labels: tuple[str, ...] = ()
    quote: str | None = None
    split: str | None = None
    exact_labels: bool = False
    multi_label: bool = False  # the user has named that task

    def __post_init__(self) -> None:
        object.__setattr__(self, "format", self.format and self.format.lower())
        if str(self.delimiter).lower() in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        for name, known in {"format": FORMATS, "quote": QUOTES}.items():
            if (given := getattr(self, name)) not in (None, *known):
                raise TiercnnError(f"--{name} {given!r} is not one of {', '.join(known)}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise TiercnnError(f"--delimiter {self.delimiter!r} must be one character, or tab.")
        if self.label_separator == "":
            raise TiercnnError("--label-separator is empty. Give what stands between two labels.")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise TiercnnError(f"--encoding {self.encoding!r} is unknown. Try cp1252.") from None

    @property
    def labels(self) -> tuple[Column, ...]:
        return as_columns(self.label)


class Request:
    """What is known before a file is opened. A model or an earlier file is `remembered`."""

    def __init__(self, options: ReadOptions, remembered: Layout, needs_labels: bool) -> None:
        self.options, self.remembered, self.needs_labels = options, remembered, needs_labels
        self.scores = False  # the labels are known to be numbers
        self.among_several = False  # so the options may be meant for another file
        self.keeps_bytes = False  # the caller uses only the texts and the file's bytes
        given = (*options.text, *options.labels)
        self.asked_names = [x for x in given if isinstance(x, str) and not x.isdecimal()]
        self.wanted_names = [*self.asked_names, *remembered.text_columns]
        self.wanted_keys = {*map(names.key, [*self.wanted_names, *remembered.label_names])}
        # Alone on a line, these are a header, whereas a word such as "feedback" may be a text.
        self.sure_keys = {"text", *map(names.key, self.wanted_names)}

    def is_header(self, cells: list[str], least: int) -> bool:
        """Whether one cell names a text column, and at `least` so many are familiar names."""
        keys = {names.key(x) for x in cells if x in self.wanted_names or _NAME.fullmatch(x)}
        familiar = keys & self.wanted_keys | set(filter(names.is_known, keys))
        return len(familiar) >= least and any(x in self.sure_keys or names.is_text(x) for x in keys)


def as_columns(given: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    return () if given is None else (given,) if isinstance(given, Column) else tuple(given)
