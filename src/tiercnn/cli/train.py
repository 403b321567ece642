"""`tiercnn train`."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import (
    Labelled,
    Ray,
    Threads,
    Workers,
    check_output,
    check_workers,
    reads_data,
)
from tiercnn.errors import TiercnnError
from tiercnn.readers import Layout, ReadOptions, read_labelled
from tiercnn.reports.notices import progress_bar


@reads_data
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
    threads: Threads = None,
    recipe: flags.Recipe = None,
    tiers: flags.Tiers = None,
    vectors: flags.Vectors = None,
    variant: flags.Variant = None,
    sentence_tier: Annotated[
        Path | None, flags.setting("MODEL", "Build on its first tier.")
    ] = None,
    language: flags.Language = None,
    epochs: flags.Epochs = None,
    class_weight: flags.ClassWeight = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    config: flags.Config = None,
    from_: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="MODEL", help="Train it further.", rich_help_panel=flags.WORK_PANEL
        ),
    ] = None,
    resume: flags.Resume = False,
    work_dir: flags.WorkDir = None,
    ray: Ray = None,
    workers: Workers = None,
    reading: ReadOptions,
) -> None:
    """Train a model on labelled texts."""
    began = time.monotonic()
    chosen = flags.chosen_settings(
        config,
        recipe=recipe,
        tiers=tiers,
        vectors=vectors,
        variant=variant,
        sentence_tier=sentence_tier,
        language=language,
        epochs=epochs,
        class_weight=class_weight,
        seed=seed,
        device=device,
    )
    if output:
        check_output(output, [*data, valid, *flags.files_named(config, chosen)])
    elif not cv:
        raise TiercnnError("Name the model file to write with -o, as in -o reviews.tiercnn.")
    check_workers(ray, workers)
    if ray is not None and not workers:
        raise TiercnnError("Say how many processes should train, as in --workers 2.")
    if ray is not None and (cv or chosen.get("device", "cpu") != "cpu"):
        raise TiercnnError("--ray trains one model, on CPUs. Leave out --cv and --device.")

    from tiercnn.inference.model import Model
    from tiercnn.model_file import StoredModel, read_model
    from tiercnn.reports.terminal import print_cross_validation
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training import pipeline
    from tiercnn.training.chosen_settings import continued_settings, settings_for
    from tiercnn.training.continuation import from_model
    from tiercnn.training.cross_validation import cross_validate
    from tiercnn.training.from_files import examples_of
    from tiercnn.training.targets import Examples

    base = read_model(from_) if from_ else None
    settings = continued_settings(base, chosen) if base else settings_for(chosen)
    with ExitStack() as stack:
        folder = output and (work_dir or flags.beside(output))  # scores alone need none
        work = stack.enter_context(flags.held_work_folder(folder, resume)) if folder else None
        cluster = None
        if ray is not None and workers:
            from tiercnn.integrations.ray_cluster import connected

            sized = stack.enter_context(connected(ray, workers, threads))  # before Ray is imported
            from tiercnn.integrations.ray_training import RayTraining

            cluster = RayTraining(sized)
        spool = TextSpool(stack.enter_context(tempfile.TemporaryFile(dir=folder)))
        remembered = Layout.from_json(base.manifest.layout) if base else None
        found = read_labelled(data, reading, remembered, spool)
        examples, validation = examples_of(found, valid, reading, base)

        def fit(examples: Examples, run: pipeline.Run) -> StoredModel:
            start = from_model(base, examples, settings) if base else None
            with progress_bar("Training") as on_step:
                run = replace(run, on_step=on_step)
                return pipeline.train(examples, settings, run, validation, start)

        scores = None
        if cv:  # folds keep no checkpoints
            run = pipeline.Run(threads)
            scores = cross_validate(
                examples, cv, settings.seed, lambda x: Model(fit(x, run), threads)
            )
            print_cross_validation(scores)
        if not output:
            return
        run = pipeline.Run(threads, work, layout=found.layout.to_json(), cluster=cluster)
        model = fit(examples, run)
        if scores:
            model.manifest.training["cross_validation"] = scores
        model.save(output)
    flags.print_summary(model, output, began)
