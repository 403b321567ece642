"""Arguments that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from tiercnn.errors import TiercnnError
from tiercnn.output_file import check_writable
from tiercnn.readers import ReadOptions

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Labelled = Annotated[list[str], typer.Argument(metavar="DATA", help="Labelled texts.")]
RawText = Annotated[
    list[str], typer.Argument(metavar="TEXT", help="Files of text, or a WordNet folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Threads to use (default: all available).")
]
Ray = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS|local", help="Work on this Ray cluster.", rich_help_panel="On a cluster"
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help="Processes to use there. --threads is then for each.",
        rich_help_panel="On a cluster",
    ),
]

_PANEL = "Reading DATA (all detected unless given)"


def _flag(kind: Any, metavar: str | None, help: str, *names: str) -> Any:
    option = typer.Option(*names, metavar=metavar, help=help, rich_help_panel=_PANEL)
    return Annotated[kind | None, option]


_READ_FLAGS = {
    "text": _flag(list[str], "COLUMN", "A text column: a name, or a position from 1. Repeatable."),
    "label": _flag(list[str], "COLUMN", "The label column."),
    "header": _flag(bool, None, "Whether a row names the columns.", "--header/--no-header"),
    "format": _flag(str, "NAME", "csv, tsv, json, jsonl, parquet, xlsx, fasttext, lines and more."),
    "delimiter": _flag(str, "CHAR", "What separates cells, such as ';' or tab."),
    "encoding": _flag(str, "NAME", "Such as utf-8 or cp1252."),
    "sheet": _flag(str, "NAME", "The sheet of a workbook."),
    "label_separator": _flag(str, "TEXT", "What separates several labels in one cell."),
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show the command's `reading: ReadOptions` parameter as the flags that make it up."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _READ_FLAGS}
        flags["text"] = tuple(flags["text"] or ())
        given = flags["label"] or [None]
        flags["label"] = given[0] if len(given) == 1 else given  # which `ReadOptions` refuses
        command(**arguments, reading=ReadOptions(**flags))

    parameters = dict(inspect.signature(command).parameters)
    keyword = parameters.pop("reading").replace(default=None)
    parameters |= {k: keyword.replace(name=k, annotation=kind) for k, kind in _READ_FLAGS.items()}
    with_flags.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    with_flags.__annotations__ = {name: p.annotation for name, p in parameters.items()}
    return with_flags


def check_workers(ray: str | None, workers: int | None) -> None:
    if workers and ray is None:
        raise TiercnnError("--workers needs --ray. On one machine, use --threads.")


def check_output(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if any(name and os.path.realpath(name) == os.path.realpath(output) for name in inputs):
        raise TiercnnError(f"The output {output} is also an input. Choose another name for it.")
    check_writable(output)
