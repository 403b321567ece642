"""`tiercnn train`."""

import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from tiercnn.cli.options import Threads, check_output, reads_data
from tiercnn.readers import Layout, ReadOptions, read_labelled
from tiercnn.reports.notices import notify, printable, progress_bar


def _setting(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Settings")


def _work(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=help, rich_help_panel="Going on from earlier work"
    )


@reads_data
def train(
    *,
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="Labelled texts.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="File to write.")],
    valid: Annotated[
        str | None, typer.Option(metavar="FILE", help="Validation data (default: 10% of DATA).")
    ] = None,
    threads: Threads = None,
    recipe: Annotated[str | None, _setting("NAME", "A set of settings to start from.")] = None,
    tiers: Annotated[
        str | None, _setting("auto|1|2", "2 reads a text sentence by sentence.")
    ] = None,
    vectors: Annotated[
        str | None, _setting("SOURCE", "A hub model id, a file or folder, a model, or random.")
    ] = None,
    variant: Annotated[str | None, _setting("NAME", "Which word vectors are trained.")] = None,
    language: Annotated[
        str | None, _setting("CODE", "For finding sentences (default: en).")
    ] = None,
    epochs: Annotated[int | None, _setting("N", "Default: follows the size of the data.")] = None,
    class_weight: Annotated[
        str | None, _setting("balanced", "Make small classes count as much as large ones.")
    ] = None,
    seed: Annotated[int | None, _setting("N", "Default: 0.")] = None,
    config: Annotated[Path | None, _setting("FILE.toml", "Any settings. Flags beat it.")] = None,
    from_: Annotated[
        Path | None, _work("--from", metavar="MODEL", help="Train this model further.")
    ] = None,
    resume: Annotated[bool, _work("--resume", help="Go on from the last checkpoint.")] = False,
    work_dir: Annotated[
        Path | None, _work(metavar="DIR", help="For checkpoints (default: MODEL.work).")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Train a model on labelled texts."""
    from tiercnn.settings import choose_settings, read_config, with_recipe

    began = time.monotonic()
    flags = {"recipe": recipe, "tiers": tiers, "vectors": vectors, "variant": variant}
    more_flags = {
        "language": language,
        "epochs": epochs,
        "class_weight": class_weight,
        "seed": seed,
    }
    chosen = choose_settings(read_config(config) if config else {}, flags, more_flags)
    check_output(output, [*data, valid, config])

    from tiercnn.model_file import MULTI_LABEL, read_model
    from tiercnn.reports.terminal import scores_line
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training import pipeline
    from tiercnn.training.checkpoints import CHECKPOINT_NAME, work_folder
    from tiercnn.training.continuation import continued_settings, from_model
    from tiercnn.training.files import examples_of

    base = read_model(from_) if from_ else None
    settings = continued_settings(base, chosen) if base else with_recipe(chosen)
    folder = work_dir or output.with_name(output.name + ".work")
    try:
        with work_folder(folder, resume) as work, tempfile.TemporaryFile(dir=folder) as spool:
            remembered = Layout.from_json(base.manifest.layout) if base else None
            found = read_labelled(data, reading, remembered, TextSpool(spool))
            examples, validation = examples_of(found, valid, reading, base)
            start = from_model(base, examples, settings) if base else None
            with progress_bar("Training") as on_step:
                run = pipeline.Run(threads, work, on_step, found.layout.to_json())
                model = pipeline.train(examples, settings, run, validation, start)
            model.save(output)
    except (KeyboardInterrupt, SystemExit):
        if (folder / CHECKPOINT_NAME).exists():
            notify("Stopped. To go on from the checkpoint, repeat the command with --resume.")
        raise

    training = model.manifest.training
    size, seconds = output.stat().st_size / 1e6, time.monotonic() - began
    print(printable(f"Saved {output} ({size:.1f} MB) after {seconds:.0f} s."))
    if training["validation"]:
        scores = scores_line(training["validation"], model.manifest.task == MULTI_LABEL)
        print(f"Best epoch: {training['best_epoch']}, with validation {scores}.")
    else:
        print("No rows were held out for validation: score it with `tiercnn evaluate`.")
