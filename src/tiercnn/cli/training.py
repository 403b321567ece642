"""The commands that train: train, tune, pretrain and audit."""

import time
from pathlib import Path
from typing import Any

import tiercnn
from tiercnn.api import Files
from tiercnn.cli import flags
from tiercnn.cli.flags import SETTINGS, option, switch, takes, without
from tiercnn.errors import TiercnnError, counted
from tiercnn.reports.notices import printable

_SUSPECT = 0.05  # the probability below which an audit's summary counts a row
_VALID = option(str, "FILE", "Validation data (default: 10% of DATA).")
_earlier: dict[str, Any] = {"rich_help_panel": "Going on from earlier work"}
_WORK = {
    "resume": switch("Go on from the last checkpoint.", "--resume", **_earlier),
    "overwrite": switch(
        "Replace another run's checkpoint, or the --from model.", "--overwrite", **_earlier
    ),
    "work_dir": option(Path, "DIR", "For checkpoints (default: MODEL.work).", **_earlier),
}


@takes(
    "train reviews.csv -o reviews.tiercnn",
    data=flags.LABELLED,
    output=flags.MODEL_OUTPUT._replace(default=None),
    valid=_VALID,
    cv=option(int, "K", "Cross-validate on K folds first. -o is then optional.", min=2),
    unlabeled=option(
        Files, "FILE", "Texts without labels. Repeatable.", "--unlabeled", "--unlabelled"
    ),
    classes=option(
        Path, "FILE", "The classes, one a line, each with an optional description after a tab."
    ),
    start_from=option(str, "MODEL", "Train this model further.", "--from", **_earlier),
    **_WORK | SETTINGS | flags.PLACE | flags.READ_LABELS,
)
def train(data: Files, **options: Any) -> None:
    """Train a model on labelled texts, or on a few of them and a teacher."""
    from tiercnn.reports import terminal

    began = time.monotonic()
    if "output" in options:
        described = tiercnn.info(tiercnn.train(data, **options))
        if "cv" in options:
            terminal.print_cross_validation(described["training"]["cross_validation"])
        terminal.print_training(described, options["output"], time.monotonic() - began)
    elif "cv" not in options or "ray" in options or "workers" in options:
        raise TiercnnError("Name the model file to write with -o, as in -o reviews.tiercnn.")
    else:
        terminal.print_cross_validation(tiercnn.cross_validate(data, **without(options, *_WORK)))


@takes(
    "tune reviews.csv -o reviews.tiercnn --minutes 10",
    data=flags.LABELLED,
    output=flags.MODEL_OUTPUT,
    minutes=option(float, "M", "How long to search.", default=10),
    valid=_VALID,
    threads=flags.THREADS,
    **without(SETTINGS, "recipe", "variant", "sentence_tier", "epochs", "teacher")
    | flags.READ_LABELS,
)
def tune(data: Files, output: Path, **options: Any) -> None:
    """Search for better settings. Saves the best model, and its settings as MODEL.toml."""
    from tiercnn.reports import terminal

    began, best = time.monotonic(), dict[str, Any]()
    try:
        tiercnn.tune(data, output=output, on_best=lambda x: best.update(vars(x)), **options)
    finally:  # after Ctrl-C too
        if best:
            terminal.print_training(tiercnn.info(best["model"]), output, time.monotonic() - began)
            print(best["verdict"])
            if best["failed"]:
                print(f"{counted(len(best['failed']), 'trial')} failed: see the warnings.")
            print(printable(f"`tiercnn train` repeats it with --config {output}.toml"))


@takes(
    "pretrain articles.txt -o sentences.tiercnn",
    source=flags.RAW_TEXT,
    output=flags.MODEL_OUTPUT,
    threads=flags.THREADS,
    **_WORK
    | without(SETTINGS, "task", "tiers", "sentence_tier", "class_weight", "class_shares", "teacher")
    | flags.READ,
)
def pretrain(output: Path, **options: Any) -> None:
    """Train a sentence tier on raw text, by telling real sentences from corrupted ones."""
    from tiercnn.reports import terminal

    began, model = time.monotonic(), tiercnn.pretrain(output=output, **options)
    terminal.print_training(tiercnn.info(model), output, time.monotonic() - began)


@takes(
    "audit reviews.csv -o suspects.csv",
    data=flags.LABELLED,
    output=flags.TABLE_OUTPUT,
    keep=flags.KEEP,
    overwrite=flags.OVERWRITE,
    threads=flags.THREADS,
    **without(SETTINGS, "class_weight", "class_shares") | flags.READ_LABELS,
)
def audit(data: Files, output: Path, **options: Any) -> None:
    """List the rows by how likely their label is wrong."""
    rows = tiercnn.audit(data, output=output, **options)
    suspects = sum(x.probability < _SUSPECT and x.is_disputed for x in rows)
    print(printable(f"Wrote {counted(len(rows), 'row')} to {output}, the most suspect first."))
    print(f"Rows whose label has a probability under {_SUSPECT:.0%}: {suspects:,}.")
    if conflicts := {x.copies[0] for x in rows if x.copies}:
        print(f"Copies of {counted(len(conflicts), 'text')} disagree: see 'other_labels'.")
