"""Files that are each a part of one table: in a folder, as Spark writes them, or by a pattern."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers import limits, names
from tiercnn.readers.sources.streams import plain_suffix

Location = str | os.PathLike[str]
NOT_DOCUMENTS = {
    *(".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods", ".zip", ".gz", ".bz2", ".xz"),
    *(".zst", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".doc", ".docx", ".db"),
}
_TABLE_SUFFIXES = ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".parq", ".pq"


class Part(NamedTuple):
    path: str
    partition: dict[str, str | None]  # the columns that folders such as label=good stand for


def parts(source: Location, of_one_split: bool = False) -> list[Part]:
    """The files of a pattern or a folder of tables. Anything else is its own one part."""
    if not holds_shards(name := os.fspath(source)):
        return [Part(name, {})]
    root, found, splits = root_of(name), [], dict[str, Path]()
    for path in shards(name):
        steps = path.relative_to(root).parts
        pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
        partition = {key: None if x == "__HIVE_DEFAULT_PARTITION__" else x for key, x in pairs}
        found.append(Part(str(path), partition))
        for depth, step in enumerate(steps, 1):
            key, is_partition, _ = step.partition("=")
            if (split := names.split_in(step)) and (not is_partition or key in names.SPLIT_KEYS):
                own = step if depth < len(steps) else f"*{split}*"
                splits[split] = Path(name, *steps[: depth - 1], own)
                break
    if of_one_split and len(splits) > 1 and not is_pattern(name):
        raise TiercnnError(
            f"{name} holds the splits {listing(sorted(splits))}. Name one, such as "
            f"'{splits.get('train', splits[max(splits)])}'."
        )
    return found


def is_pattern(name: str) -> bool:
    return glob.escape(name) != name and "://" not in name and not os.path.lexists(name)


def root_of(name: str) -> Path:
    """The folder that the names of `shards(name)` are relative to."""
    if is_pattern(name):
        return Path(*takewhile(lambda part: glob.escape(part) == part, Path(name).parts))
    return Path(name) if Path(name).is_dir() else Path(name).parent


def shards(name: str, every_file: bool = False) -> list[Path]:
    """A file, a pattern's files, or those at any depth of a folder, in the order of their paths.

    Of a folder that has tables, only those, unless `every_file` is asked for.
    """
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
    if not every_file and Path(name).is_dir() and (tables := list(filter(_is_table, files))):
        if others := [path.name for path in files if not _is_table(path)]:
            warn(f"{name}: left out {counted(len(others), 'other file')}: {listing(others, 3)}.")
        return tables
    return files


def holds_shards(name: str) -> bool:
    """Whether it is a pattern or a folder of tables, and not one file or a folder of documents."""
    if not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir can raise)
        return is_pattern(name)
    files = list(_within(Path(name), set()))
    tables = set(filter(_is_table, files))
    others = (x for x in files if x not in tables and x.stem.upper() not in ("README", "LICENSE"))
    return len(tables) > sum(x.suffix.lower() not in (*NOT_DOCUMENTS, ".json") for x in others)


def _is_table(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return plain_suffix(path.name) in _TABLE_SUFFIXES
    # It may hold JSON Lines, or describe the files beside it.
    with suppress(OSError), path.open("rb") as file:
        lines = (file.readline(limits.RECORD_CHARACTERS) for _ in range(2))
        return path.name.startswith("part-") or all(line.startswith(b"{") for line in lines)
    return True  # so that the fault is reported


def _within(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif path.resolve() not in visited:  # a link may lead back up, or to the same files again
        _check_holds_no_old_rows(path)
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            # _SUCCESS, _temporary and _delta_log are bookkeeping, but _day=1 is a partition.
            if not entry.name.startswith((".", "_")) or ("=" in entry.name and entry.is_dir()):
                yield from _within(entry, visited)


def _check_holds_no_old_rows(folder: Path) -> None:
    """A table format keeps replaced files beside the live ones, and only its log tells which."""
    for entry in folder.glob("_delta_log/*.*"):
        if entry.suffix == ".parquet" or b'"remove":' in entry.read_bytes():
            raise TiercnnError(
                f"{folder} is a Delta Lake table that was updated, so its files hold old rows too. "
                "Export it as plain Parquet."
            )
