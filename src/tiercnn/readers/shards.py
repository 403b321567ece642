"""Files that are each a part of one table: in a folder, as Spark writes them, or by a pattern."""

import glob
import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers.sources import plain_suffix

_TABLE_SUFFIXES = ".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"


def is_pattern(name: str) -> bool:
    return glob.escape(name) != name and "://" not in name and not os.path.lexists(name)


def root_of(name: str) -> Path:
    """The folder that the names of `shards(name)` are relative to."""
    if is_pattern(name):
        return Path(*takewhile(lambda part: glob.escape(part) == part, Path(name).parts))
    return Path(name) if Path(name).is_dir() else Path(name).parent


def shards(name: str) -> list[Path]:
    """A file, a pattern's files, or those at any depth of a folder, in the order of their paths."""
    if is_pattern(name):
        matches = sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207 (may be absolute)
        visited: set[Path] = set()
        files = list(dict.fromkeys(x for match in matches for x in _within(match, visited)))
    elif not Path(name).exists():
        raise TiercnnError(f"{name} is not a file or folder. Check the path.")
    else:
        files = list(_within(Path(name), set()))
    if not files:
        raise TiercnnError(f"There is no data file in {name}. Check the path.")
    if Path(name).is_dir() and (tables := list(filter(_is_table, files))):
        if others := [path.name for path in files if not _is_table(path)]:
            warn(f"{name}: left out {counted(len(others), 'other file')}: {listing(others, 3)}.")
        return tables
    return files


def holds_shards(name: str) -> bool:
    """Whether it is a pattern or a folder of tables, and not one file or a folder of documents."""
    if not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir can raise)
        return is_pattern(name)
    files = list(_within(Path(name), set()))
    documents = [
        x for x in files if x.suffix.lower() in (".txt", "") and x.stem.upper() != "README"
    ]
    return sum(map(_is_table, files)) > len(documents)


def _is_table(path: Path) -> bool:
    suffix = plain_suffix(path.name)
    # JSON Lines are often called .json.gz, while a bare .json beside them describes them.
    return suffix in _TABLE_SUFFIXES or suffix == ".json" != path.suffix.lower()


def _within(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif path.resolve() not in visited:  # a link may lead back up, or to the same files again
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            # _SUCCESS, _temporary and _delta_log are bookkeeping, but _day=1 is a partition.
            if not entry.name.startswith((".", "_")) or ("=" in entry.name and entry.is_dir()):
                yield from _within(entry, visited)
