"""A whole job: skip what is finished, have the rest sifted, and keep the account."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field

from tiercnn.errors import announce, counted, listing, warn
from tiercnn.filtering.journal import held_journal
from tiercnn.filtering.plan import Plan
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.filtering.shard import Outcome, Shard
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.output_file import check_writable

Sift = Callable[[Sequence[Shard]], Generator[Outcome, None, None]]


@dataclass
class Summary:
    tally: Tally = field(default_factory=Tally)  # of the finished shards, an earlier run's too
    finished: int = 0
    failed: list[Shard] = field(default_factory=list)


def run_job(
    stored: StoredModel,
    rule: Rule,
    reading: ReadOptions,
    planned: Plan,
    resume: bool,
    sift: Sift,
    progress: Callable[[int, int], None],
) -> Summary:
    (shards, root, folder), summary, journal = planned, Summary(), None
    with ExitStack() as stack:
        finished: dict[str, Tally] = {}
        if folder:
            journal = stack.enter_context(held_journal(folder))
            flags = asdict(reading)
            del flags["ignored_labels"]  # `filter` has no such flag, and older journals lack it
            job = {"model": stored.checksum(), "rule": rule.to_json() | {"reading": flags}}
            job["input folder"] = os.path.relpath(root, folder)  # which the names are relative to
            finished = journal.begin(job, shards, resume)
            for parent in {shard.target.parent for shard in shards}:
                parent.mkdir(parents=True, exist_ok=True)
        else:
            check_writable(shards[0].target)
        if finished:
            announce(f"Skipping {counted(len(finished), 'finished file')}.")
        for tally in finished.values():
            summary.tally.add(tally)
        summary.finished, columns = len(finished), list[list[str]]()
        waiting = [shard for shard in shards if shard.name not in finished]
        for outcome in stack.enter_context(closing(sift(waiting))) if waiting else ():
            if outcome.fault:
                warn(outcome.fault)
                summary.failed.append(outcome.shard)
            else:
                if journal:
                    journal.add(outcome.shard, outcome.tally)
                summary.tally.add(outcome.tally)
                summary.finished += 1
                _report(outcome, columns)
            progress(summary.finished + len(summary.failed), len(shards))
        # An older output must not pass for this job's. If all failed, the command was at fault.
        for shard in summary.failed if summary.finished else ():
            shard.target.unlink(missing_ok=True)
    return summary


def _report(outcome: Outcome, seen: list[list[str]]) -> None:
    for message in outcome.warnings:
        warn(message)
    if (columns := outcome.text_columns) and columns not in seen:
        said = f"{outcome.shard.name}: text from {listing(columns)}"
        if seen:
            warn(f"{said}, unlike in the files before. If that is wrong, set --text.")
        else:
            announce(said)
        seen.append(columns)
