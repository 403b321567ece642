"""`tiercnn train`."""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import Labelled, check_output, has_placement, reads_labels
from tiercnn.errors import TiercnnError
from tiercnn.integrations.ray_cluster import Placement, connected
from tiercnn.readers import ReadOptions
from tiercnn.reports.notices import progress_bar
from tiercnn.scratch import scratch_file


@reads_labels
@has_placement
@flags.has_settings()
def train(
    *,
    data: Labelled,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ] = None,
    valid: flags.Valid = None,
    cv: Annotated[
        int | None, typer.Option(metavar="K", min=2, help="Cross-validate first; -o is optional.")
    ] = None,
    unlabeled: flags.Unlabeled = None,
    classes: flags.Classes = None,
    chosen: flags.Chosen,
    from_: flags.From = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    work_dir: flags.WorkDir = None,
    place: Placement,
    reading: ReadOptions,
) -> None:
    """Train a model on labelled texts, or on a few of them and a teacher."""
    began, threads = time.monotonic(), place.threads
    if output:
        check_output(output, [*data, valid, *(unlabeled or ()), classes, *chosen.files])
        if from_ and from_.resolve() == output.resolve() and not overwrite:
            raise TiercnnError(
                f"{output} is the --from model, and the new one may be worse. Choose another -o "
                "and compare the two, or give --overwrite."
            )
    elif not cv:
        raise TiercnnError("Name the model file to write with -o, as in -o reviews.tiercnn.")
    if place.ray is not None and not place.workers:
        raise TiercnnError("Say how many processes should train, as in --workers 2.")
    if place.ray is not None and (cv or chosen.settings.get("device", "cpu") != "cpu"):
        raise TiercnnError("--ray trains one model, on CPUs. Leave out --cv and --device.")

    from tiercnn.inference.model import Model
    from tiercnn.ops.cpu import training_kernels
    from tiercnn.ops.second_compiler import compiling
    from tiercnn.ops.threads import thread_count
    from tiercnn.reports.terminal import print_cross_validation
    from tiercnn.settings.resolve import requested_settings
    from tiercnn.storage.model_file import StoredModel, read_model
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.examples import Examples
    from tiercnn.training.data.split import text_keys
    from tiercnn.training.data.starting_point import from_model
    from tiercnn.training.data.with_teacher import TrainingFiles
    from tiercnn.training.workflows.cross_validation import cross_validate
    from tiercnn.training.workflows.fit import train
    from tiercnn.training.workflows.overlap import doubt_of_base
    from tiercnn.training.workflows.run import Run

    base = read_model(from_) if from_ else None
    settings = requested_settings(chosen.settings, base)
    with ExitStack() as stack:
        folder = output and (work_dir or flags.beside(output))  # scores alone need none
        work = (
            stack.enter_context(flags.held_work_folder(folder, resume, overwrite))
            if folder
            else None
        )
        settings = work.settings_to_resume(settings) if work else settings
        if settings.device == "cpu":
            kernels = training_kernels(settings.optimizer, settings.precision == "int8")
            stack.enter_context(compiling(kernels))
        cluster = None
        if place.ray is not None:
            sized = stack.enter_context(connected(place))  # before Ray is imported
            from tiercnn.integrations.ray_training import RayTraining

            cluster = RayTraining(sized, place.ray == "local")

        def new_spool() -> TextSpool:
            return TextSpool(stack.enter_context(scratch_file(folder)))

        files = TrainingFiles(data, valid, unlabeled or (), classes, reading)
        given = files.read(settings, base, new_spool, thread_count(threads))

        def fit(examples: Examples, run: Run) -> StoredModel:
            start = from_model(base, examples, settings) if base else None
            with progress_bar("Training") as on_step:
                run = replace(run, on_step=on_step)
                return train(
                    examples, settings, run, given.validation, start, None, given.unlabelled
                )

        scores = None
        if cv:  # folds keep no checkpoints
            run = Run(threads)
            scores = cross_validate(
                given.examples, cv, settings.seed, lambda x: Model(fit(x, run), threads)
            )
            print_cross_validation(scores, doubt_of_base(base, text_keys(given.examples.texts)))
        if not output:
            return
        run = Run(threads, work, layout=given.layout.to_json(), cluster=cluster)
        model = fit(given.examples, run)
        if scores:
            model.manifest.training["cross_validation"] = scores
        model.save(output)
    flags.print_summary(model, output, began)
