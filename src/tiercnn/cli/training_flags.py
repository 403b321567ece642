"""The flags, the work folder and the closing summary that the training commands share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiercnn.reports.notices import notify, printable
from tiercnn.settings import choose_settings, read_config

if TYPE_CHECKING:
    from tiercnn.model_file import StoredModel
    from tiercnn.training.checkpoints import WorkFolder

WORK_PANEL = "Going on from earlier work"


def setting(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Settings")


ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
]
Valid = Annotated[
    str | None, typer.Option(metavar="FILE", help="Validation data (default: 10% of DATA).")
]
Tiers = Annotated[str | None, setting("auto|1|2", "2 reads sentence by sentence.")]
ClassWeight = Annotated[
    str | None, setting("balanced", "Make small classes count as much as large ones.")
]
Recipe = Annotated[str | None, setting("default|kim|chen", "The settings to start from.")]
Vectors = Annotated[
    str | None, setting("SOURCE", "A hub model id, a file or folder, a model, or random.")
]
Variant = Annotated[str | None, setting("NAME", "non-static, static, rand, multichannel and more.")]
Language = Annotated[str | None, setting("CODE", "For finding sentences (default: en).")]
Epochs = Annotated[int | None, setting("N", "Default: follows the size of the data.")]
Seed = Annotated[int | None, setting("N", "Default: 0.")]
Device = Annotated[str | None, setting("cpu|cuda|mps|torch-cpu", "Where to train (default: cpu).")]
Config = Annotated[Path | None, setting("FILE.toml", "Any settings. Flags beat it.")]
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Go on from the last checkpoint.", rich_help_panel=WORK_PANEL),
]
WorkDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="For checkpoints (default: MODEL.work).", rich_help_panel=WORK_PANEL
    ),
]


def chosen_settings(config: Path | None, **flags: Any) -> dict[str, Any]:
    return choose_settings(read_config(config) if config else {}, flags)


def files_named(config: Path | None, chosen: dict[str, Any]) -> list[str | Path | None]:
    """The inputs that settings bring, which an output must not replace."""
    return [config, chosen.get("vectors"), chosen.get("sentence_tier")]


@contextmanager
def held_work_folder(folder: Path, resume: bool) -> Iterator["WorkFolder"]:
    from tiercnn.training.checkpoints import CHECKPOINT_NAME, work_folder

    try:
        with work_folder(folder, resume) as work:
            yield work
    except (KeyboardInterrupt, SystemExit):
        if (folder / CHECKPOINT_NAME).exists():
            notify("Stopped. To go on from the checkpoint, repeat the command with --resume.")
        raise


def beside(output: Path) -> Path:
    return output.with_name(output.name + ".work")


def print_summary(model: "StoredModel", output: Path, began: float) -> None:
    from tiercnn.reports.terminal import scores_line

    training = model.manifest.training
    size, seconds = output.stat().st_size / 1e6, time.monotonic() - began
    print(printable(f"Saved {output} ({size:.1f} MB) after {seconds:.0f} s."))
    if training["validation"]:
        scores = scores_line(training["validation"], model.manifest.multi_label)
        print(f"Best epoch: {training['best_epoch']}, with validation {scores}.")
    else:
        print("No rows were held out for validation: score it with `tiercnn evaluate`.")
