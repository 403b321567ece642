"""How a command declares its arguments, and those that several commands share.

Each has the name of its keyword in the command's function, so it is passed on as it is.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from tiercnn.api import Files

Command = Callable[..., None]
REQUIRED = inspect.Parameter.empty


class Flag(NamedTuple):
    annotation: Any
    default: Any
    is_files: bool = False


def option(
    kind: Any, metavar: str | None, help: str, *names: str, default: Any = None, **more: Any
) -> Flag:
    given = typer.Option(*names, metavar=metavar, help=help or None, **more)
    return Flag(Annotated[list[str] if kind is Files else kind, given], default, kind is Files)


def argument(
    kind: Any, metavar: str | None, help: str | None = None, default: Any = REQUIRED
) -> Flag:
    given = typer.Argument(metavar=metavar, help=help)
    return Flag(Annotated[list[str] if kind is Files else kind, given], default, kind is Files)


def switch(help: str, name: str, **more: Any) -> Flag:
    return option(bool, None, help, name, default=False, **more)


def output(metavar: str, help: str, default: Any = REQUIRED) -> Flag:
    return option(Path, metavar, help, "--output", "-o", default=default)


def share(metavar: str, help: str, default: float | None = None) -> Flag:
    return option(float, metavar, help, default=default, min=0, max=1)


def count(metavar: str, help: str, *names: str, default: int | None = None, **more: Any) -> Flag:
    return option(int, metavar, help, *names, default=default, min=1, **more)


def takes(example: str, **flags: Flag) -> Callable[[Command], Command]:
    """Give a command these arguments. It gets those that have a value."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def parsed(**given: Any) -> None:
            present = {name: x for name, x in given.items() if x is not None and x != []}
            command(**{k: Files(x) if flags[k].is_files else x for k, x in present.items()})

        kind = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            inspect.Parameter(k, kind, default=x.default, annotation=x.annotation)
            for k, x in flags.items()
        ]
        vars(parsed).update(__signature__=inspect.Signature(parameters), example=example)
        parsed.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
        return parsed

    return decorate


def without(flags: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: flag for name, flag in flags.items() if name not in names}


MODEL = argument(str, "MODEL", "A model file, or hf://OWNER/NAME/FILE.")
LABELLED = argument(Files, "DATA", "Labelled texts.")
SOURCES = argument(Files, "DATA", "Files, folders or patterns.")
RAW_TEXT = argument(Files, "TEXT", "Files of text, or a WordNet folder.")
MODEL_OUTPUT = output("MODEL", "The file to write.")
TABLE_OUTPUT = output("FILE", "A .csv, .tsv, .jsonl or .parquet.")
AS_JSON = switch("Print one JSON object.", "--json")
KEEP = option(list[str], "COLUMN", "Copy this column. Repeatable.")
MIN_FAMILIARITY = share(
    "F", "Refuse unfamiliar texts. About this share of your own is refused too."
)
THRESHOLD = option(
    list[str], "LABEL=P", "Give this label wherever its probability reaches P. Repeatable."
)
OVERWRITE = switch("Replace the output even if someone has edited it.", "--overwrite")
THREADS = count("N", "Threads to use (default: all available).")

_on_ray: dict[str, Any] = {"rich_help_panel": "On a cluster"}
PLACE = {
    "threads": THREADS,
    "ray": option(str, "ADDRESS|local", "Work on this Ray cluster.", **_on_ray),
    "workers": count("N", "Processes to use there. --threads is then for each.", **_on_ray),
}
_read = functools.partial(option, rich_help_panel="Reading DATA (all detected unless given)")
READ_LABELS = {
    "text": _read(
        list[str], "COLUMN", "A name, a position from 1, or a path as in meta.body. Repeatable."
    ),
    "label": _read(
        list[str], "COLUMN", "The same for the label. Repeat it for columns of 0 and 1."
    ),
    "header": _read(bool, None, "Whether a row names the columns.", "--header/--no-header"),
    "format": _read(str, "NAME", "csv, tsv, json, jsonl, parquet, xlsx, fasttext, lines and more."),
    "delimiter": _read(str, "CHAR", "What separates cells, such as ';' or tab."),
    "quote": _read(str, "NAME", "How cells are quoted: double, backslash, single or none."),
    "encoding": _read(str, "NAME", "Such as utf-8 or cp1252."),
    "sheet": _read(str, "NAME", "The sheet of a workbook, or the split of a JSON file."),
    "label_separator": _read(str, "TEXT", "What separates several labels in one cell."),
    "ignore_label": _read(list[str], "LABEL", "Treat this label as no label. Repeatable."),
    "exact_labels": _read(bool, None, "Keep labels such as IT and it apart.", "--exact-labels"),
    "split": _read(str, "NAME", "Read only these rows, where a column says train or test."),
}
READ = without(READ_LABELS, "ignore_label", "exact_labels", "split")
_setting = functools.partial(option, rich_help_panel="Settings")
SETTINGS = {
    "task": _setting(str, "NAME", "auto, classification, multi-label or regression."),
    "recipe": _setting(str, "default|kim|chen", "The settings to start from."),
    "tiers": _setting(str, "auto|1|2", "With 2, a text is read sentence by sentence."),
    "vectors": _setting(
        str, "SOURCE", "auto, a hub model id, a file or folder, a model, or random."
    ),
    "variant": _setting(str, "NAME", "non-static, static, rand, multichannel and more."),
    "sentence_tier": _setting(Path, "MODEL", "Build on this model's first tier."),
    "teacher": _setting(str, "auto|none|SOURCE", "A larger model that labels text for training."),
    "language": _setting(str, "CODE", "Find sentences with sentencex, in this language."),
    "epochs": _setting(int, "N", "By default it depends on the number of rows."),
    "class_weight": _setting(str, "balanced", "Make small classes count as much as large ones."),
    "class_shares": _setting(
        list[str], "LABEL=SHARE", "How common a class is in the texts to come. Repeatable."
    ),
    "seed": _setting(int, "N", "Default: 0."),
    "device": _setting(str, "cpu|cuda|mps|torch-cpu", "Where to train (default: cpu)."),
    "config": _setting(Path, "FILE.toml", "A file of any settings. Flags override it."),
}
