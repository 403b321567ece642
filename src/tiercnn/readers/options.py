"""What the user has said about a file. Whatever is left unsaid is detected."""

from collections.abc import Sequence
from dataclasses import dataclass

from tiercnn.errors import TiercnnError

Column = str | int

TREE_FORMATS = ("sst1", "sst2", "sst1-phrases", "sst2-phrases")
WORKBOOK_FORMATS = ("xlsx", "xls", "ods")
QUOTES = "double", "backslash", "single", "none"
FORMATS = (
    *("csv", "tsv", "json", "jsonl", "parquet", *WORKBOOK_FORMATS),
    *("fasttext", "label-text", "lines", "folders", *TREE_FORMATS),
)


@dataclass(frozen=True)
class ReadOptions:
    """A column is a name, or a position from 1."""

    text: tuple[Column, ...] = ()
    label: Column | tuple[Column, ...] | None = None
    header: bool | None = None
    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label_separator: str | None = None
    ignored_labels: tuple[str, ...] = ()
    quote: str | None = None  # one of QUOTES
    split: str | None = None
    exact_labels: bool = False
    multi_label: bool = False  # the user has named that task

    def __post_init__(self) -> None:
        if self.format is not None:
            object.__setattr__(self, "format", self.format.lower())
        if self.format not in (None, *FORMATS):
            raise TiercnnError(f"--format {self.format!r} is not one of {', '.join(FORMATS)}.")
        if self.delimiter and self.delimiter.lower() in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise TiercnnError(
                f"--delimiter {self.delimiter!r} cannot separate cells. Give one character, or tab."
            )
        if self.quote not in (None, *QUOTES):
            raise TiercnnError(f"--quote {self.quote!r} is not one of {', '.join(QUOTES)}.")
        if self.label_separator == "":
            raise TiercnnError("--label-separator is empty. Give what stands between two labels.")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise TiercnnError(
                f"--encoding {self.encoding!r} is unknown. Try utf-8, utf-16, cp1252 or gb18030."
            ) from None

    @property
    def labels(self) -> tuple[Column, ...]:
        return as_columns(self.label)

    @property
    def column_names(self) -> list[str]:
        """The columns that were asked for by name, and so must stand in a header."""
        return [x for x in (*self.text, *self.labels) if isinstance(x, str) and not x.isdecimal()]


def as_columns(given: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    return () if given is None else (given,) if isinstance(given, Column) else tuple(given)
