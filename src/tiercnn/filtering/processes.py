"""Shards side by side on this machine: in processes, since parsing holds Python's lock."""

import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.filtering.rule import Rule
from tiercnn.filtering.shard import Outcome, Shard, Sieve
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel

_sieves: list[Sieve] = []  # in a worker, its own


def sift_here(
    stored: StoredModel, rule: Rule, reading: ReadOptions, cores: int, shards: Sequence[Shard]
) -> Generator[Outcome, None, None]:
    """Each shard's outcome as it comes. Cores beyond one a shard become threads."""
    if (workers := min(cores, len(shards))) == 1:
        yield from map(Sieve(stored, rule, reading, cores).sift, shards)
        return
    # Unlike the standard library's, its workers do not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    theirs, ours = Pipe(duplex=False)
    job = theirs, stored, rule, reading, cores // workers
    with theirs, ours, ProcessPoolExecutor(workers, initializer=_start, initargs=job) as pool:
        try:
            for done in as_completed(pool.submit(_sift, shard) for shard in shards):
                yield done.result()
        except BrokenExecutor:
            raise TiercnnError(
                "A worker was killed, perhaps for want of memory. Repeat the command with "
                "--resume and fewer --threads."
            ) from None
        except BaseException:  # a shard may take hours, so do not wait for it
            ours.close()
            raise


def _start(parent: Any, *job: Any) -> None:
    """Leave Ctrl-C to the parent, and end as soon as its end of the pipe is closed."""

    def watch() -> None:
        wait([parent])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    _sieves.append(Sieve(*job))


def _sift(shard: Shard) -> Outcome:
    return _sieves[0].sift(shard)
