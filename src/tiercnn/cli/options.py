"""Arguments that several commands share."""

import functools
import inspect
import math
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiercnn.errors import TiercnnError
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import ReadOptions
from tiercnn.readers.labels.spellings import respeller
from tiercnn.readers.sources.shards import holds_shards, shards
from tiercnn.storage.output_file import check_writable
from tiercnn.storage.overwriting import Guard, check_is_no_table

if TYPE_CHECKING:
    from tiercnn.storage.model_file import StoredModel

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Labelled = Annotated[list[str], typer.Argument(metavar="DATA", help="Labelled texts.")]
RawText = Annotated[
    list[str], typer.Argument(metavar="TEXT", help="Files of text, or a WordNet folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
RecordOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet.")
]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column. Repeatable.")
]
MinFamiliarity = Annotated[
    float | None,
    typer.Option(
        metavar="F", min=0, max=1, help="Refuse unfamiliar texts, and this share of familiar ones."
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output even if it shows someone's work.")
]
Command = Callable[..., None]


def flag(
    panel: str | None, kind: Any, metavar: str | None, help: str, *names: str, **more: Any
) -> Any:
    """The annotation of an optional flag, shown in that panel of the help."""
    option = typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)
    return Annotated[kind | None, option]


def flag_group(
    name: str, flags: dict[str, Any], build: Callable[..., Any]
) -> Callable[[Command], Command]:
    """A decorator that replaces a command's parameter by flags, and passes it build(**flags)."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            value = build(**{key: arguments.pop(key) for key in flags})
            command(**arguments, **{name: value})

        parameters = dict(inspect.signature(command).parameters)
        keyword = parameters.pop(name).replace(default=None)
        parameters |= {k: keyword.replace(name=k, annotation=kind) for k, kind in flags.items()}
        with_flags.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        with_flags.__annotations__ = {key: p.annotation for key, p in parameters.items()}
        return with_flags

    return decorate


Threads = flag(None, int, "N", "Threads to use (default: all available).", min=1)
_flag = functools.partial(flag, "Reading DATA (all detected unless given)")
_READ_FLAGS = {
    "text": _flag(
        list[str], "COLUMN", "A name, a position from 1, or a path as in meta.body. Repeatable."
    ),
    "label": _flag(
        list[str], "COLUMN", "The same for the label. Repeat it for columns of 0 and 1."
    ),
    "header": _flag(bool, None, "Whether a row names the columns.", "--header/--no-header"),
    "format": _flag(str, "NAME", "csv, tsv, json, jsonl, parquet, xlsx, fasttext, lines and more."),
    "delimiter": _flag(str, "CHAR", "What separates cells, such as ';' or tab."),
    "encoding": _flag(str, "NAME", "Such as utf-8 or cp1252."),
    "sheet": _flag(str, "NAME", "The sheet of a workbook, or the split of a JSON file."),
    "label_separator": _flag(str, "TEXT", "What separates several labels in one cell."),
}
_IGNORE_FLAG = {"ignore_label": _flag(list[str], "LABEL", "Treat it as no label. Repeatable.")}


def _read_options(**flags: Any) -> ReadOptions:
    text, label, ignored = (
        tuple(flags.pop(x, None) or ()) for x in ("text", "label", "ignore_label")
    )
    return ReadOptions(text, label or None, ignored_labels=ignored, **flags)


reads_data = flag_group("reading", _READ_FLAGS, _read_options)
reads_labels = flag_group("reading", _READ_FLAGS | _IGNORE_FLAG, _read_options)
reads_texts = flag_group(
    "reading", {k: v for k, v in _READ_FLAGS.items() if "label" not in k}, _read_options
)
_on_ray = functools.partial(flag, "On a cluster")
_PLACE_FLAGS = {
    "threads": Threads,
    "ray": _on_ray(str, "ADDRESS|local", "Work on this Ray cluster."),
    "workers": _on_ray(int, "N", "Processes to use there. --threads is then for each.", min=1),
}
has_placement = flag_group("place", _PLACE_FLAGS, Placement)


def check_familiarity(stored: "StoredModel", least: float | None) -> None:
    if least is not None:
        from tiercnn.inference.familiarity import check_has_familiarity

        if math.isnan(least):
            raise TiercnnError("--min-familiarity must be from 0 to 1, not nan.")
        check_has_familiarity(stored)


def label_columns(stored: "StoredModel", typed: Iterable[str]) -> list[int]:
    """Where the labels that a user means stand among a model's outputs."""
    from tiercnn.inference.model import column_of

    respelled = respeller(stored.manifest.labels, {})
    return list(dict.fromkeys(column_of(stored, respelled(label)) for label in typed))


def check_output(
    output: Path, inputs: Iterable[str | Path | None], guard: Guard | None = None
) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input.

    A table is written under a `guard`. Any other output replaces no table.
    """
    names = [os.fspath(name) for name in inputs if name]
    with warnings.catch_warnings(action="ignore"):  # reading them will say it
        names += [str(path) for name in names if holds_shards(name) for path in shards(name)]
    if os.path.realpath(output) in map(os.path.realpath, names):
        raise TiercnnError(f"The output {output} is also an input. Choose another name for it.")
    check_writable(output)
    guard.check(output) if guard else check_is_no_table(output)
