"""What the user has said about a file. Whatever is left unsaid is detected."""

from dataclasses import dataclass

from tiercnn.errors import TiercnnError

Column = str | int

TREE_FORMATS = ("sst1", "sst2", "sst1-phrases", "sst2-phrases")
FORMATS = (
    *("csv", "tsv", "json", "jsonl", "parquet", "xlsx"),
    *("fasttext", "label-text", "lines", "folders"),
    *TREE_FORMATS,
)


@dataclass(frozen=True)
class ReadOptions:
    """A column is a name, or a position from 1."""

    text: tuple[Column, ...] = ()
    label: Column | None = None
    header: bool | None = None
    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label_separator: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.label, Column | None):
            raise TiercnnError(
                "--label takes one column. For several labels a row, put them in one cell and set "
                "--label-separator."
            )
        if self.format is not None:
            object.__setattr__(self, "format", _checked_format(self.format))
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _checked_delimiter(self.delimiter))
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.label_separator == "":
            raise TiercnnError("--label-separator is empty. Give what stands between two labels.")

    @property
    def column_names(self) -> list[str]:
        """The columns that were asked for by name, and so must stand in a header."""
        asked = (*self.text, self.label)
        return [name for name in asked if isinstance(name, str) and not name.isdecimal()]


def _checked_format(given: str) -> str:
    name = given.lower()
    if name not in FORMATS:
        raise TiercnnError(f"--format {given!r} is unknown. Choose from {', '.join(FORMATS)}.")
    return name


def _checked_delimiter(given: str) -> str:
    delimiter = "\t" if given.lower() in ("tab", "\\t") else given
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise TiercnnError(
            f"--delimiter {given!r} cannot separate cells. Give one character, or 'tab'."
        )
    return delimiter


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise TiercnnError(
            f"--encoding {name!r} is unknown. Common ones are utf-8, utf-16, cp1252 and gb18030."
        ) from None
