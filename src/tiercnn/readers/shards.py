"""A folder whose files are each a part of one table, as Spark and its like write them."""

from collections.abc import Iterator
from pathlib import Path

from tiercnn.errors import TiercnnError


def shards(name: str) -> list[Path]:
    """A file, or those at any depth of a folder, in the order of their paths."""
    if not Path(name).exists():
        raise TiercnnError(f"{name} is not a file or folder. Check the path.")
    if files := list(_within(Path(name), set())):
        return files
    raise TiercnnError(f"There is no data file in {name}. Check the path.")


def _within(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif path.resolve() not in visited:  # a link may lead back up, or to the same files again
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            # _SUCCESS, _temporary and _delta_log are bookkeeping, but _day=1 is a partition.
            if not entry.name.startswith((".", "_")) or ("=" in entry.name and entry.is_dir()):
                yield from _within(entry, visited)
