"""The flags, the work folder and the closing summary that the training commands share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from tiercnn.cli.options import Command, flag, flag_group
from tiercnn.reports.notices import notify, printable

if TYPE_CHECKING:
    from tiercnn.storage.model_file import StoredModel
    from tiercnn.training.loop.checkpoints import WorkFolder

_WORK_PANEL = "Going on from earlier work"

ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
]
Valid = flag(None, str, "FILE", "Validation data (default: 10% of DATA).")
Resume = flag(_WORK_PANEL, bool, None, "Go on from the last checkpoint.", "--resume")
Overwrite = flag(
    _WORK_PANEL, bool, None, "Replace another run's checkpoint, or the --from model.", "--overwrite"
)
WorkDir = flag(_WORK_PANEL, Path, "DIR", "For checkpoints (default: MODEL.work).")
From = flag(_WORK_PANEL, Path, "MODEL", "Train it further.", "--from")
Unlabeled = flag(
    None, list[str], "FILE", "Texts without labels. Repeatable.", "--unlabeled", "--unlabelled"
)
Classes = flag(
    None, Path, "FILE", "A class a line: its name, then a tab and a description, if any."
)
_setting = partial(flag, "Settings")
Task = _setting(str, "NAME", "auto, classification, multi-label or regression.")
_SETTINGS = {
    "task": Task,
    "recipe": _setting(str, "default|kim|chen", "The settings to start from."),
    "tiers": _setting(str, "auto|1|2", "2 reads sentence by sentence."),
    "vectors": _setting(str, "SOURCE", "A hub model id, a file or folder, a model, or random."),
    "variant": _setting(str, "NAME", "non-static, static, rand, multichannel and more."),
    "sentence_tier": _setting(Path, "MODEL", "Build on its first tier."),
    "teacher": _setting(str, "auto|none|SOURCE", "A larger model that labels text for training."),
    "language": _setting(str, "CODE", "For finding sentences (default: en)."),
    "epochs": _setting(int, "N", "Default: follows the size of the data."),
    "class_weight": _setting(str, "balanced", "Make small classes count as much as large ones."),
    "seed": _setting(int, "N", "Default: 0."),
    "device": _setting(str, "cpu|cuda|mps|torch-cpu", "Where to train (default: cpu)."),
    "config": _setting(Path, "FILE.toml", "Any settings. Flags beat it."),
}


class Chosen(NamedTuple):
    settings: dict[str, Any]
    files: list[str | Path | None]  # the inputs that they name, which an output must not replace


def _chosen(config: Path | None, **flags: Any) -> Chosen:
    from tiercnn.settings.schema import check_settings, read_config

    settings = check_settings(read_config(config) if config else {}, flags)
    return Chosen(settings, [config, settings.get("vectors"), settings.get("sentence_tier")])


def has_settings(*without: str) -> Callable[[Command], Command]:
    """Give a command the settings' flags, other than those named."""
    return flag_group("chosen", {k: v for k, v in _SETTINGS.items() if k not in without}, _chosen)


@contextmanager
def held_work_folder(folder: Path, resume: bool, overwrite: bool) -> Iterator["WorkFolder"]:
    from tiercnn.training.loop.checkpoints import CHECKPOINT_NAME, TEACHER_NAME, work_folder

    try:
        with work_folder(folder, resume, overwrite) as work:
            yield work
    except (KeyboardInterrupt, SystemExit):
        if any((folder / name).exists() for name in (CHECKPOINT_NAME, TEACHER_NAME)):
            notify("Stopped. To go on from the checkpoint, repeat the command with --resume.")
        raise


def beside(output: Path) -> Path:
    return output.with_name(output.name + ".work")


def print_summary(model: "StoredModel", output: Path, began: float) -> None:
    from tiercnn.reports.terminal import scores_line, teacher_line

    training = model.manifest.training
    size, seconds = output.stat().st_size / 1e6, time.monotonic() - began
    print(printable(f"Saved {output} ({size:.1f} MB) after {seconds:.0f} s."))
    if "teacher" in training:
        print(printable(teacher_line(training["teacher"])))
    if training["validation"]:
        scores = scores_line(training["validation"], model.task)
        print(f"Kept epoch {training['best_epoch']}, with validation {scores}.")
    else:
        print("No rows were held out for validation, so there is no score: use `tiercnn evaluate`.")
