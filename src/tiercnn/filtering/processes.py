"""Shards side by side on this machine: in processes, since parsing holds Python's lock."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

from tiercnn.errors import TiercnnError
from tiercnn.filtering.rule import Rule
from tiercnn.filtering.shard import Outcome, Shard, Sieve
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel, read_model


def sift_here(
    model: Path,
    stored: StoredModel,
    rule: Rule,
    reading: ReadOptions,
    cores: int,
    shards: Sequence[Shard],
) -> Generator[Outcome, None, None]:
    """Each shard's outcome as it comes. Cores beyond one a shard become threads."""
    workers = min(cores, len(shards))
    if workers == 1:
        yield from map(Sieve(stored, rule, reading, cores).sift, shards)
        return
    job = model, stored.checksum(), rule, reading, cores // workers
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        try:
            for done in as_completed(pool.submit(_sift, job, shard) for shard in shards):
                yield done.result()
        except BrokenProcessPool:
            raise TiercnnError(
                "A worker was killed, perhaps for want of memory. Repeat the command with "
                "--resume and fewer --threads."
            ) from None
        except BaseException:  # a shard may take hours, so do not wait for it
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            raise


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end if that is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@cache
def _sieve(model: Path, checksum: str, rule: Rule, reading: ReadOptions, threads: int) -> Sieve:
    if (stored := read_model(model)).checksum() != checksum:
        raise TiercnnError(f"{model} changed while it was in use. Run the command again.")
    return Sieve(stored, rule, reading, threads)


def _sift(job: tuple[Path, str, Rule, ReadOptions, int], shard: Shard) -> Outcome:
    return _sieve(*job).sift(shard)
