"""An output folder's record of its job and its finished shards: a JSON object a line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.filtering.plan import stamp
from tiercnn.filtering.rule import Tally
from tiercnn.filtering.shard import Shard
from tiercnn.storage.output_file import PARTIAL_SUFFIX, replacing

JOURNAL_NAME = ".tiercnn-filter"
JOURNAL_VERSION = 1


@dataclass
class Entry:
    name: str
    source: list[int]  # its size and time of change
    size: int  # of the output
    tally: Tally


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL_NAME
        self._stamps: dict[str, list[int]] = {}
        self._opening: list[bytes] = []  # written with the first shard, so a mistake loses nothing

    def begin(self, job: dict[str, Any], shards: Sequence[Shard], resume: bool) -> dict[str, Tally]:
        """The tallies of the shards to skip. `job` names all that decides the output."""
        header = json.loads(json.dumps(job)) | {"format_version": JOURNAL_VERSION}
        earlier, entries = self._read() if self._path.exists() else (header, {})
        changed = [key for key in job if earlier.get(key) != header[key]]
        if resume and changed:
            raise TiercnnError(
                f"{self._path.parent} was filtered with another {' and '.join(changed)}. Repeat "
                "that command, or drop --resume to start again."
            )
        self._stamps = {shard.name: stamp(shard.source) for shard in shards}
        if others := sorted(entries.keys() - self._stamps.keys()):
            older = counted(len(others), "older file")
            warn(f"The output has {older} too: {listing(others, 3)}.")
        entries = {} if changed else entries
        self._opening = [json.dumps(header).encode() + b"\n", *map(_line, entries.values())]
        finished = {
            shard.name: entry.tally
            for shard in shards
            if (entry := entries.get(shard.name))
            and entry.source == self._stamps[shard.name]
            and shard.target.exists()
            and entry.size == stamp(shard.target)[0]
        }
        if finished and not resume:
            warn(f"Starting again. --resume would skip {counted(len(finished), 'finished file')}.")
        return finished if resume else {}

    def add(self, shard: Shard, tally: Tally) -> None:
        if self._opening:
            with replacing(self._path) as file:
                file.writelines(self._opening)
            self._opening = []
        entry = Entry(shard.name, self._stamps[shard.name], stamp(shard.target)[0], tally)
        with self._path.open("ab") as file:
            file.write(_line(entry))

    def _read(self) -> tuple[dict[str, Any], dict[str, Entry]]:
        header, entries = {}, {}
        with self._path.open("rb") as file:
            with suppress(ValueError, TypeError):
                header = dict(json.loads(file.readline()))
            if header.get("format_version", 0) > JOURNAL_VERSION:
                raise TiercnnError(f"A newer release wrote {self._path}. Upgrade tiercnn.")
            for line in file:
                with suppress(
                    ValueError, msgspec.MsgspecError
                ):  # a killed run may leave half a line
                    entry = msgspec.convert(json.loads(line), Entry, str_keys=True)
                    entries[entry.name] = entry
        return header, entries


def _line(entry: Entry) -> bytes:
    """Not by msgspec's encoder: a file's name may not be valid Unicode."""
    return json.dumps(entry, default=vars, separators=(",", ":")).encode() + b"\n"


@contextmanager
def held_journal(folder: Path) -> Iterator[Journal]:
    """Hold the folder for one run. What killed workers leave half written is removed."""
    lock = FileLock(lock_path := folder / f"{JOURNAL_NAME}.lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise TiercnnError(
            f"Another run is writing to {folder}. Wait for it, or choose another -o."
        ) from None
    except OSError as error:
        raise TiercnnError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another -o."
        ) from error
    try:
        yield Journal(folder)
    finally:
        with suppress(OSError):
            for leftover in folder.rglob(f".*.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
                leftover.unlink()
            lock_path.unlink()
        lock.release()
