"""Where a job's shards go, so that a failed run deletes nothing and two rules never mix.

A shard that would replace a file is first written in a work folder. If the output folder holds
another rule's shards, all the new ones wait there until the last is whole.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.filtering.journal import Entry, Job, Journal
from tiercnn.filtering.plan import Plan, stamp
from tiercnn.filtering.rule import Tally
from tiercnn.filtering.shard import Shard
from tiercnn.storage.output_file import PARTIAL_SUFFIX, check_writable, held_folder
from tiercnn.storage.overwriting import Guard, has_receipt, keep_receipt
from tiercnn.storage.upgrades import move_journal

_NAME, _JOURNAL = ".tiercnn-filter", "journal.jsonl"


class Destination:
    def __init__(self, planned: Plan, work: Path, job: Job, guard: Guard) -> None:
        self._shards = {shard.name: shard for shard in planned.shards}
        self._stamps = {shard.name: stamp(shard.source) for shard in planned.shards}
        self._is_folder, self._work, self._job, self._guard = bool(planned.folder), work, job, guard
        self._folder = planned.folder or planned.shards[0].target.parent
        self._journal = Journal(work / _JOURNAL, self._folder)
        self._stage = work / f"next-{hashlib.sha256(json.dumps(job).encode()).hexdigest()[:12]}"
        self._staged = Journal(self._stage / f".{_JOURNAL}", self._stage)
        is_of_another_rule = bool({"model", "rule"} & {*self._journal.differences(job)})
        is_unknown = not self._journal.entries and any(x.target.exists() for x in planned.shards)
        self.all_wait = self._is_folder and (is_of_another_rule or is_unknown)
        self._others = sorted(self._journal.entries.keys() - self._shards.keys())

    def begin(self, resume: bool) -> dict[str, Tally]:
        """The tallies of the shards to skip. Every refusal comes here, before any work."""
        journal = self._staged if self.all_wait else self._journal
        if (
            resume
            and not self._staged.entries
            and (changed := self._journal.differences(self._job))
        ):
            raise TiercnnError(
                f"{self._folder} was filtered with another {' and '.join(changed)}. Repeat that "
                "command, or drop --resume to start again."
            )
        others = f"{counted(len(self._others), 'file')}, {listing(self._others, 3)},"
        if self._others and not self.all_wait:
            warn(f"The output has {others} from an earlier run of this rule too.")
        elif self._others and not self._guard.overwrite:
            raise TiercnnError(
                f"{self._folder} has {others} from another model or rule, which would stay among "
                "the new ones. Choose another -o, or give --overwrite to have them deleted."
            )
        if self.all_wait and not self._journal.entries and not self._guard.overwrite:
            self._refuse_unknown_shards()
        finished = {
            name: journal.entries[name].tally
            for name, source in self._stamps.items()
            if journal.holds(name) and journal.entries[name].source == source
        }
        if finished and not resume and not journal.differences(self._job):
            warn(f"Starting again. --resume would skip {counted(len(finished), 'finished file')}.")
        skipped = finished if resume else {}
        for name, shard in self._shards.items():
            if self.all_wait or name not in skipped:
                self._guard_of(shard).check(shard.target)
        return skipped

    def _refuse_unknown_shards(self) -> None:
        """Without a journal, files like the shards may be of any rule, or the user's own."""
        kinds = {shard.target.suffix for shard in self._shards.values()}
        found = (x.relative_to(self._folder).as_posix() for x in self._folder.rglob("[!.]*"))
        if others := sorted(x for x in found if Path(x).suffix in kinds and x not in self._shards):
            raise TiercnnError(
                f"{self._folder} also has {listing(others, 3)}, perhaps from another rule. Move "
                "those away, choose another -o, or give --overwrite to leave them among the new."
            )

    def to_write(self, shard: Shard) -> Shard:
        """The shard, with the target that a worker is to write."""
        if self.all_wait or shard.target.exists():
            shard = shard._replace(target=self._stage / shard.name)
        shard.target.parent.mkdir(parents=True, exist_ok=True)
        return shard

    def add(self, written: Shard, tally: Tally) -> None:
        entry = Entry(written.name, self._stamps[written.name], stamp(written.target)[0], tally)
        if self.all_wait:
            self._staged.add(self._job, entry)
            return
        if (shard := self._shards[written.name]) == written:
            keep_receipt(shard.target)
        else:
            self._guard_of(shard).put(written.target, shard.target)
        if self._is_folder:
            self._journal.add(self._job, entry)

    def finish(self) -> None:
        """Once every shard is whole."""
        if self.all_wait:
            for name, shard in self._shards.items():
                self._guard_of(shard).check_against(self._stage / name, shard.target)
            for name in self._others:
                (self._folder / name).unlink()
            self._journal.entries.clear()
            for name, shard in self._shards.items():
                shard.target.parent.mkdir(parents=True, exist_ok=True)
                Guard(overwrite=True).put(self._stage / name, shard.target)
                self._journal.add(self._job, self._staged.entries[name])
        for stage in self._work.glob("next-*"):
            shutil.rmtree(stage)

    def _guard_of(self, shard: Shard) -> Guard:
        """The journal vouches for what another user or machine wrote."""
        is_ours = self._journal.holds(shard.name) and not has_receipt(shard.target)
        return Guard(self._guard.overwrite or is_ours)


def _work_folder(output: Path) -> Path:
    """Beside the output, since readers such as datatrove's take every file in it for a shard."""
    real = output.resolve()
    if real.is_dir() and (os.path.ismount(real) or not os.access(real.parent, os.W_OK)):
        return real / f"{_NAME}.work"
    return real.with_name(f".{real.name[:200]}{_NAME}")


@contextmanager
def held_destination(planned: Plan, job: Job, guard: Guard) -> Iterator[Destination]:
    """Hold the output for one run. What killed workers leave half written is removed."""
    if planned.folder:  # the shards' names are relative to their root
        job = job | {"input folder": os.path.relpath(planned.root, planned.folder)}
    else:
        check_writable(planned.shards[0].target)
    work = _work_folder(planned.folder or planned.shards[0].target)
    with held_folder(work, "choose another -o"):
        if planned.folder:
            move_journal(planned.folder, work / _JOURNAL)
        try:
            yield Destination(planned, work, job, guard)
        except (KeyboardInterrupt, SystemExit):
            if planned.folder:
                announce("Stopped. To skip the finished files, repeat the command with --resume.")
            raise
        finally:
            with suppress(OSError):
                for folder in filter(None, (planned.folder, work)):
                    for leftover in folder.rglob(f".*.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
                        leftover.unlink()
                for stage in work.glob("next-*"):
                    if not (stage / f".{_JOURNAL}").exists():  # there is nothing to resume
                        shutil.rmtree(stage)
