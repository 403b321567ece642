"""A run's work folder, which it holds alone, and the checkpoint in it."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tiercnn import __version__
from tiercnn.arrays import on_host
from tiercnn.errors import TiercnnError, announce, ending_signals, warn
from tiercnn.storage import upgrades
from tiercnn.storage.output_file import PARTIAL_SUFFIX, held_folder
from tiercnn.storage.tensor_file import Tensors, read_tensor_file, write_tensor_file
from tiercnn.training.loop.job import State

CHECKPOINT_VERSION = 1
CHECKPOINT_NAME = "checkpoint.safetensors"
TEACHER_NAME = "teacher.safetensors"
SHORTEST_WAIT, LONGEST_WAIT = 2.0, 60.0  # seconds between checkpoints

_RELEASE = "release of tiercnn"
_TENSOR_GROUPS = "parameters", "optimizer", "best"
_COUNTERS = "best_epoch", "step", "epoch_loss", "history"


def read_checkpoint(path: Path) -> tuple[State, dict[str, str]]:
    """The state, and the fingerprint of the run that it belongs to."""
    manifest, tensors = read_tensor_file(path, "checkpoint", CHECKPOINT_VERSION)
    state = State({}, {}, **{name: manifest[name] for name in _COUNTERS})
    for name, tensor in tensors.items():
        group, _, key = name.partition("/")
        getattr(state, group)[key] = tensor.copy()
    return state, manifest["fingerprint"]


def write_checkpoint(path: Path, state: State, fingerprint: dict[str, str]) -> None:
    manifest = {name: getattr(state, name) for name in _COUNTERS}
    manifest |= {"format_version": CHECKPOINT_VERSION, "fingerprint": fingerprint}
    tensors = {
        f"{group}/{name}": on_host(tensor)
        for group in _TENSOR_GROUPS
        for name, tensor in getattr(state, group).items()
    }
    write_tensor_file(path, "checkpoint", manifest, tensors)


class Clock:
    """A checkpoint is due when the unsaved work equals the saved work, within bounds."""

    def __init__(self) -> None:
        self._began = self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        wait = min(max(self._saved_at - self._began, SHORTEST_WAIT), LONGEST_WAIT)
        return time.monotonic() - self._saved_at >= wait

    def note_saved(self) -> None:
        self._saved_at = time.monotonic()


class WorkFolder:
    def __init__(self, path: Path, resume: bool, overwrite: bool = False) -> None:
        self.path = path
        self._checkpoint = path / CHECKPOINT_NAME
        self._resume, self._overwrite = resume, overwrite
        self._fingerprint: dict[str, str] = {}
        self._saved_step = 0
        self._clock = Clock()

    def check(self, fingerprint: dict[str, str]) -> None:
        """Refuse another run's checkpoint at once, by the part of a fingerprint that is known."""
        self._saved(fingerprint, None)

    def begin(self, fingerprint: dict[str, str], fresh: State) -> State:
        """Return the saved state or `fresh`. `fingerprint` names all that decides the weights."""
        release = self.release or __version__  # whose ways the run keeps to its end
        self._fingerprint, self._clock = fingerprint | {_RELEASE: release}, Clock()
        if not (saved := self._saved(fingerprint, fresh)):
            if self._resume:
                warn(f"There is no checkpoint in {self.path}, so training starts afresh.")
            return fresh
        self._saved_step = saved.step  # a fresh run replaces it only after passing it
        if not self._resume:
            warn(f"Starting again. With --resume, this run would go on from step {saved.step:,}.")
            return fresh
        announce(f"Resuming from step {saved.step:,}.")
        return saved

    @cached_property
    def resumed(self) -> dict[str, str]:
        """The fingerprint of the checkpoint, if this run resumes one."""
        resumes = self._resume and self._checkpoint.exists()
        return read_checkpoint(self._checkpoint)[1] if resumes else {}

    @property
    def release(self) -> str | None:
        """The release that wrote that checkpoint."""
        return self.resumed.get(_RELEASE)

    def read_teacher(self, key: str) -> tuple[dict[str, Any], Tensors] | None:
        """What `save_teacher` kept under that key, if this run resumes and it is whole."""
        with suppress(TiercnnError):
            saved = read_tensor_file(self.path / TEACHER_NAME, "teacher", CHECKPOINT_VERSION)
            return saved if self._resume and saved[0]["key"] == key else None
        return None

    def save_teacher(self, key: str, content: dict[str, Any], tensors: Tensors) -> None:
        manifest = content | {"format_version": CHECKPOINT_VERSION, "key": key}
        try:
            write_tensor_file(self.path / TEACHER_NAME, "teacher", manifest, tensors)
        except TiercnnError as error:
            warn(f"The teacher's answers were not saved for --resume. {error}")

    def save_if_due(self, state: State) -> None:
        if self._clock.is_due():
            self.save(state)

    def save(self, state: State) -> None:
        """A failure, such as a full disk, keeps the last checkpoint and does not end training."""
        if state.step > self._saved_step:
            try:
                write_checkpoint(self._checkpoint, state, self._fingerprint)
                self._saved_step = state.step
            except TiercnnError as error:
                warn(f"No checkpoint was saved at step {state.step:,}. {error}")
        self._clock.note_saved()

    def _saved(self, fingerprint: dict[str, str], fresh: State | None) -> State | None:
        """This run's saved state. Another run's is refused, unless it may be replaced."""
        if not self._checkpoint.exists() or (self._overwrite and not self._resume):
            return None
        try:
            return self._read_matching(fingerprint, fresh)
        except TiercnnError as error:
            instead = " in place of --resume" * self._resume
            raise TiercnnError(f"{error} To discard it, give --overwrite{instead}.") from error

    def _read_matching(self, fingerprint: dict[str, str], fresh: State | None) -> State:
        state, theirs = read_checkpoint(self._checkpoint)
        release = theirs.pop(_RELEASE, None)
        theirs = upgrades.comparable(theirs, release)
        if fresh:
            groups = [getattr(state, name) for name in _TENSOR_GROUPS]
            upgrades.rename_tiers(groups, fresh.parameters, release)
        differing = [key for key, ours in fingerprint.items() if theirs.get(key, ours) != ours]
        if differing or (fresh and _shapes(state) != _shapes(fresh)):
            raise TiercnnError(
                f"The checkpoint in {self.path} is of a run with other "
                f"{', '.join(differing) or 'shapes'}. To finish that run, repeat its command with "
                "--resume. To keep it for later, choose another --work-dir."
            )
        if fresh and self._resume and release != __version__:
            warn("Another release made the checkpoint: the result may differ from an unbroken run.")
        return state


@contextmanager
def deferred_signals(enabled: bool) -> Iterator[list[int]]:
    """Hold back Ctrl-C until a step is whole and saved. Yields the signals that were caught."""
    caught: list[int] = []
    if not enabled or threading.current_thread() is not threading.main_thread():
        yield caught
        return
    previous = {
        number: signal.signal(number, lambda number, frame: caught.append(number))
        for number in (signal.SIGINT, *ending_signals())
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in (state.parameters | state.optimizer).items()}


@contextmanager
def work_folder(path: Path, resume: bool, overwrite: bool = False) -> Iterator[WorkFolder]:
    """Hold the folder for one run. If the block ends well, the checkpoint is removed."""
    is_ours = not path.exists() or path.suffix == ".work"
    with held_folder(path, "choose another -o or --work-dir", remove_if_empty=is_ours):
        for leftover in path.glob(f".*.safetensors.*{PARTIAL_SUFFIX}"):  # from a killed run
            leftover.unlink()
        saved = path / CHECKPOINT_NAME, path / TEACHER_NAME
        try:
            yield WorkFolder(path, resume, overwrite)
        except (KeyboardInterrupt, SystemExit):
            if any(map(Path.exists, saved)):
                announce("Stopped. To go on from the checkpoint, repeat the command with --resume.")
            raise
        for each in saved:
            each.unlink(missing_ok=True)
