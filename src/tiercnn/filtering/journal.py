"""The record of a folder's job and its finished shards: a JSON object a line."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tiercnn.errors import TiercnnError
from tiercnn.filtering.plan import stamp
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.output_file import replacing

JOURNAL_VERSION = 1

Job = dict[str, Any]  # all that decides the output, as plain JSON


def job_of(stored: StoredModel, rule: Rule, reading: ReadOptions) -> Job:
    """Without the options that older journals lack, unless they are set."""
    later = "ignored_labels", "quote", "split", "exact_labels", "multi_label"
    flags = {name: value for name, value in vars(reading).items() if value or name not in later}
    given = {k: v for k, v in vars(rule).items() if v is not None or k != "min_familiarity"}
    return dict(json.loads(_line({"model": stored.checksum(), "rule": given | {"reading": flags}})))


@dataclass
class Entry:
    name: str
    source: list[int]  # its size and time of change
    size: int  # of the output
    tally: Tally


class Journal:
    def __init__(self, path: Path, folder: Path) -> None:
        """`entries` has the shards that are still in `folder`."""
        self._path, self._folder = path, folder
        self.job: Job = {}
        self.entries: dict[str, Entry] = {}
        self._is_begun = False  # the file is left until a shard is added, so no mistake loses it
        if path.exists():
            self._read()

    def differences(self, job: Job) -> list[str]:
        return [key for key in job if self.entries and self.job.get(key) != job[key]]

    def holds(self, name: str) -> bool:
        """Whether the shard's output has the size that it was written with."""
        return name in self.entries and self.entries[name].size == stamp(self._folder / name)[0]

    def add(self, job: Job, entry: Entry) -> None:
        if not self._is_begun:
            if self.differences(job):  # their names no longer lead to their sources
                for each in self.entries.values():
                    each.source = []
            with replacing(self._path) as file:
                file.write(_line(job | {"format_version": JOURNAL_VERSION}))
                file.writelines(map(_line, self.entries.values()))
            self.job, self._is_begun = job, True
        self.entries[entry.name] = entry
        with self._path.open("ab") as file:
            file.write(_line(entry))

    def _read(self) -> None:
        with self._path.open("rb") as file:
            with suppress(ValueError, TypeError):
                self.job = dict(json.loads(file.readline()))
            if self.job.get("format_version", 0) > JOURNAL_VERSION:
                raise TiercnnError(f"A newer release wrote {self._path}. Upgrade tiercnn.")
            for line in file:
                # A killed run may leave half a line.
                with suppress(ValueError, msgspec.MsgspecError):
                    entry = msgspec.convert(json.loads(line), Entry, str_keys=True)
                    is_inside = not {"..", "/"} & {*Path(entry.name).parts}
                    if is_inside and (self._folder / entry.name).is_file():
                        self.entries[entry.name] = entry


def _line(content: object) -> bytes:
    """Not by msgspec's encoder: a file's name may not be valid Unicode."""
    return json.dumps(content, default=vars, separators=(",", ":")).encode() + b"\n"
