"""The arguments that the jobs share, and the checks that come before any work."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

from tiercnn.api import Files
from tiercnn.errors import TiercnnError, listing, silently
from tiercnn.inference.model import Texts
from tiercnn.readers import ReadOptions
from tiercnn.readers.layout import Column, as_columns
from tiercnn.readers.sources.shards import Location, holds_shards, shards
from tiercnn.settings.schema import check_settings, read_config
from tiercnn.storage.output_file import check_writable
from tiercnn.storage.overwriting import Guard, check_is_no_table

Source = Location | Sequence[Location]  # files, folders or patterns
Data = Source | Texts  # here a list of files must hold paths, since one of strings is texts
ByLabel = Mapping[Any, float] | Sequence[str]  # a number for some labels; or as in ["spam=0.3"]


class TextReading(TypedDict, total=False):
    """How files are read, as docs/data.md describes. Whatever is left out is detected."""

    text: Column | Sequence[Column]
    header: bool
    format: str
    delimiter: str
    encoding: str
    quote: str
    sheet: str


class Reading(TextReading, total=False):
    label: Column | Sequence[Column]
    label_separator: str
    ignore_label: str | Sequence[str]
    exact_labels: bool
    split: str


class Options(Reading, total=False):
    """Also the settings of docs/settings.md that have a flag. `config` holds any of them."""

    config: Location | Mapping[str, Any]
    task: str
    recipe: str
    tiers: int | str
    vectors: Location
    variant: str
    sentence_tier: Location
    teacher: Location
    language: str
    epochs: int
    class_weight: str | Mapping[Any, float]
    class_shares: ByLabel
    seed: int
    device: str


class Result:
    def to_dict(self: Any) -> dict[str, Any]:
        """The fields, as plain values."""
        return asdict(self)


def read_options(task: str = "auto", /, **given: Any) -> ReadOptions:
    if unknown := sorted(given.keys() - Reading.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    text, label, ignored = (
        as_columns(given.pop(x, None)) for x in ("text", "label", "ignore_label")
    )
    given["multi_label"] = task == "multi-label"
    return ReadOptions(text, label or None, ignored_labels=tuple(map(str, ignored)), **given)


def split_options(
    options: Mapping[str, Any], kind: Any = Options
) -> tuple[ReadOptions, dict[str, Any], list[Any]]:
    """How to read, the settings that were chosen, and the inputs that those name.

    The keys that `kind` adds to `Options` are left to the caller.
    """
    reading = {name: options[name] for name in options if name in Reading.__optional_keys__}
    others = {*reading, "config", *kind.__optional_keys__ - Options.__optional_keys__}
    flags = {name: options[name] for name in options if name not in others}
    if flags.get("class_shares") is not None:
        flags["class_shares"] = by_label("--class-shares", flags["class_shares"])
    config = options.get("config") or {}
    stated = config if isinstance(config, Mapping) else read_config(Path(config))
    chosen = check_settings(stated, flags)
    named = [config, chosen.get("vectors"), chosen.get("sentence_tier")]
    return read_options(chosen.get("task", "auto"), **reading), chosen, named


def by_label(flag: str, given: ByLabel) -> dict[Any, float]:
    if isinstance(given, Mapping):
        return dict(given)
    found: dict[Any, float] = {}
    for typed in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
        label, _, number = str(typed).rpartition("=")
        try:
            value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            label = ""
        if not label:
            raise TiercnnError(
                f"{flag} takes a label and a number, as in spam=0.05, not {typed!r}."
            )
        if found.setdefault(label, value) is not value:
            raise TiercnnError(f"{flag} names {label!r} twice.")
    return found


def files_in(data: Any) -> list[str]:
    """The names of the files that `data` stands for. Empty if it is anything else."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if type(data) is list and data and all(type(x) is str and os.path.isfile(x) for x in data):  # noqa: PTH113
        raise TiercnnError(
            f"{listing(data, 3)} could be texts or files. To read the files, give each as a "
            "pathlib.Path. To take the names as texts, give them in a tuple."
        )
    are_paths = isinstance(data, list | tuple) and all(isinstance(x, os.PathLike) for x in data)
    return list(map(os.fspath, data)) if are_paths or isinstance(data, Files) else []


def file_names(source: Source) -> Files:
    """For an argument that can only be files."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(given, list | tuple) or not given:
        raise TiercnnError("Name at least one file. For a list, a model has methods of its own.")
    return Files(map(os.fspath, given))


def name_of(given: Any, otherwise: str) -> str:
    """Without any folder: it may go on a page that is shared."""
    return ", ".join(Path(name).name for name in files_in(given)) or otherwise


def checked_output(output: Location, inputs: Iterable[Any], guard: Guard | None = None) -> Path:
    """Refuse an output that cannot be written, or would replace one of the files among `inputs`.

    A table is written under a `guard`. Any other output replaces no table.
    """
    path, names = Path(output), [name for each in inputs for name in files_in(each)]
    with silently():  # reading them will say it
        names += [str(x) for name in names if holds_shards(name) for x in shards(name)]
    if os.path.realpath(path) in map(os.path.realpath, names):
        raise TiercnnError(f"The output {path} is also an input. Choose another name for it.")
    check_writable(path)
    guard.check(path) if guard else check_is_no_table(path)
    return path
