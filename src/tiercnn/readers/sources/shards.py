"""Files that are each a part of one table: in a folder, as Spark writes them, or by a pattern."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers import limits, names
from tiercnn.readers.sources.streams import PACKED_SUFFIXES, plain_suffix, reading

Location = str | os.PathLike[str]
Partition = dict[str, str | None]
_TABLE_SUFFIXES = ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".parq", ".pq"
NOT_DOCUMENTS = {".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods", *PACKED_SUFFIXES}
NOT_DOCUMENTS |= {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".doc", ".docx", ".db"}


def parts(source: Location, of_one_split: bool = False) -> list[tuple[str, Partition]]:
    """Each file of a table, with the columns that its folders, such as label=good, stand for."""
    if not holds_shards(name := os.fspath(source)):
        return [(name, {})]
    root, found, splits = root_of(name), [], dict[str, Path]()
    for path in shards(name):
        steps = path.relative_to(root).parts
        pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
        partition = {key: None if x == "__HIVE_DEFAULT_PARTITION__" else x for key, x in pairs}
        found.append((str(path), partition))
        for depth, step in enumerate(steps, 1):
            key, is_partition, _ = step.partition("=")
            if (split := names.split_in(step)) and (not is_partition or key in names.SPLIT_KEYS):
                own = step if depth < len(steps) else f"*{split}*"
                splits[split] = Path(name, *steps[: depth - 1], own)
                break
    if of_one_split and len(splits) > 1 and not is_pattern(name):
        remedy = f"Name one, such as '{splits.get('train', splits[max(splits)])}'."
        raise TiercnnError(f"{name} holds the splits {listing(sorted(splits))}. {remedy}")
    return found


def is_pattern(name: str) -> bool:
    return glob.escape(name) != name and "://" not in name and not os.path.lexists(name)


def root_of(name: str) -> Path:
    """The folder that the names of `shards(name)` are relative to."""
    if is_pattern(name):
        return Path(*takewhile(lambda part: glob.escape(part) == part, Path(name).parts))
    return Path(name) if Path(name).is_dir() else Path(name).parent


def shards(name: str, every_file: bool = False) -> list[Path]:
    """A file, a pattern's files, or a folder's: only its tables, unless `every_file` is asked."""
    if not (is_pattern(name) or Path(name).exists()):
        raise TiercnnError(f"{name} is not a file or folder. Check the path.")
    matches = glob.glob(name, recursive=True) if is_pattern(name) else [name]  # noqa: PTH207 (may be absolute)
    if not (files := list(dict.fromkeys(files_within(map(Path, matches), set())))):
        raise TiercnnError(f"There is no data file in {name}. Check the path.")
    if not every_file and Path(name).is_dir() and (tables := set(filter(_is_table, files))):
        if others := [path.name for path in files if path not in tables]:
            warn(f"{name}: left out {counted(len(others), 'other file')}: {listing(others, 3)}.")
        return [path for path in files if path in tables]
    return files


def holds_shards(name: str) -> bool:
    """Whether it is a pattern or a folder of tables, and not one file or a folder of documents."""
    if not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir can raise)
        return is_pattern(name)
    files = list(files_within([Path(name)], set()))
    tables = set(filter(_is_table, files))
    others = (x for x in files if x not in tables and x.stem.upper() not in ("README", "LICENSE"))
    return len(tables) > sum(x.suffix.lower() not in (*NOT_DOCUMENTS, ".json") for x in others)


def _is_table(path: Path) -> bool:
    if path.suffix.lower() == ".json" and not path.name.startswith("part-"):
        # It may hold JSON Lines, or describe the files beside it. A fault is reported later.
        with suppress(OSError), path.open("rb") as file:
            return all(file.readline(limits.RECORD_CHARACTERS)[:1] == b"{" for _ in range(2))
    return plain_suffix(path.name) in _TABLE_SUFFIXES or path.match("part-" + "[0-9]" * 5)


def files_within(paths: Iterable[Path], visited: set[Path], hidden: str = "_") -> Iterator[Path]:
    """At any depth and in order, but for work folders and names that begin with . or `hidden`."""
    for path in sorted(paths):
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:  # a link may lead back up, or to the same files again
            visited.add(path.resolve())
            with reading(str(path), "a folder"):
                entries, log = list(path.iterdir()), list(path.glob("_delta_log/*.*"))
            if any(x.suffix == ".parquet" or b'"remove":' in x.read_bytes() for x in log):
                fault = "is a Delta Lake table that was updated, so its files hold old rows too."
                raise TiercnnError(f"{path} {fault} Export it as plain Parquet.")
            if not any(x.name in ("tiercnn.lock", "checkpoint.safetensors") for x in entries):
                shown = {x for x in entries if not x.name.startswith((".", hidden))}
                shown |= {x for x in entries if "=" in x.name and x.is_dir()}  # such as _day=1
                yield from files_within(shown, visited, hidden)
