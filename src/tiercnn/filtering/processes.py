"""Shards side by side on this machine: in processes, since parsing holds Python's lock."""

import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.inference.model import Model
from tiercnn.storage.model_file import StoredModel

_model: Model  # in a worker, its own


def in_processes(
    work: Callable[[Model, Any], Any], stored: StoredModel, items: Sequence[Any], cores: int
) -> Generator[Any, None, None]:
    """work(model, item) for each item, as it is done. Cores beyond one an item become threads."""
    if (workers := min(cores, len(items))) == 1:
        yield from map(partial(work, Model(stored, cores)), items)
        return
    # Unlike the standard library's, its workers do not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    theirs, ours = Pipe(duplex=False)
    start = theirs, Model(stored, cores // workers)
    with theirs, ours, ProcessPoolExecutor(workers, initializer=_start, initargs=start) as pool:
        try:
            for done in as_completed(pool.submit(_do, work, item) for item in items):
                yield done.result()
        except BrokenExecutor:
            raise TiercnnError(
                "A worker was killed, perhaps for want of memory. Repeat the command with "
                "--resume and fewer --threads."
            ) from None
        except BaseException:  # a shard may take hours, so do not wait for it
            ours.close()
            raise


def _start(parent: Any, model: Model) -> None:
    """Leave Ctrl-C to the parent, and end as soon as its end of the pipe is closed."""
    global _model

    def watch() -> None:
        wait([parent])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    _model = model


def _do(work: Callable[[Model, Any], Any], item: Any) -> Any:
    return work(_model, item)
