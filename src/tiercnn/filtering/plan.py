"""Which files a job reads, and where each one's records go."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tiercnn.errors import TiercnnError
from tiercnn.filtering.shard import Shard
from tiercnn.readers.sources.shards import is_pattern, root_of, shards
from tiercnn.readers.sources.streams import plain_suffix

_SAME_FORMAT = {".ndjson": ".jsonl", ".json": ".jsonl"}


class Plan(NamedTuple):
    shards: list[Shard]  # the largest first
    root: Path  # the folder that holds all the inputs
    folder: Path | None  # None if the output is a file


def plan(data: Sequence[str], output: Path, models: Sequence[str]) -> Plan:
    if "-" in data:
        raise TiercnnError("filter reads files, not standard input. Save the records first.")
    sources = list(dict.fromkeys(_absolute(path) for name in data for path in shards(name)))
    if pipes := [path for path in sources if path.exists() and not path.is_file()]:
        raise TiercnnError(f"{pipes[0]} is not a plain file. Save the records first.")
    folders = [Path(name).resolve() for name in data if Path(name).is_dir()]
    searched = [*folders, *(root_of(x).resolve() for x in data if is_pattern(x) and "**" in x)]
    if any(output.resolve().is_relative_to(folder) for folder in searched):
        raise TiercnnError(f"The output {output} is among the input. Choose another place for it.")

    root = Path(os.path.commonpath([_absolute(root_of(name)) for name in data]))
    if is_file := len(sources) == 1 and not folders and output.suffix and not output.is_dir():
        _check_same_format(sources[0], output)
        planned = [Shard(output.name, sources[0], _absolute(output))]
    else:
        names = [path.relative_to(root) for path in sources]
        planned = [Shard(x.as_posix(), root / x, _absolute(output / x)) for x in names]
    inputs = {path.resolve() for path in (*sources, *map(Path, models))}
    if clashes := [shard.target for shard in planned if shard.target.resolve() in inputs]:
        raise TiercnnError(f"The output {clashes[0]} is also an input. Choose another -o.")
    planned.sort(key=lambda shard: -stamp(shard.source)[0])
    return Plan(planned, root, None if is_file else output)


def stamp(path: Path) -> list[int]:
    """A file's size and time of change. Zeros if it cannot be had."""
    try:
        status = path.stat()
    except OSError:
        return [0, 0]
    return [status.st_size, status.st_mtime_ns]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links keep their own names)


def _check_same_format(source: Path, output: Path) -> None:
    ours, theirs = (plain_suffix(path.name) for path in (source, output))
    tables = {".jsonl", ".csv", ".tsv", ".parquet"}
    kinds = {_SAME_FORMAT.get(suffix, suffix) for suffix in (ours, theirs)}
    if len(kinds & tables) > 1:
        raise TiercnnError(f"Records keep their format, so name the output {ours}, not {theirs}.")
