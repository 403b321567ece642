"""Training a model, and scoring the same training by cross-validation."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import Data, Options, checked_output, files_in, split_options
from tiercnn.api.rows import Reader
from tiercnn.api.training_inputs import MoreData, training_inputs
from tiercnn.errors import TiercnnError, check_count, progress_bar
from tiercnn.inference.model import Model, stored_of
from tiercnn.integrations.ray_cluster import Placement, connected
from tiercnn.ops.cpu import training_kernels
from tiercnn.ops.second_compiler import compiling
from tiercnn.readers import ReadOptions
from tiercnn.readers.sources.shards import Location
from tiercnn.settings.resolve import Choices, requested_settings
from tiercnn.training import pipeline
from tiercnn.training.cross_validation import cross_validated
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.checkpoints import work_folder


class Training(Options, MoreData, total=False):
    start_from: AnyModel
    threads: int | None


def train(
    texts: Data,
    labels: Any = None,
    *,
    output: Location | None = None,
    cv: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    work_dir: Location | None = None,
    ray: str | None = None,
    workers: int | None = None,
    **options: Unpack[Training],
) -> Model:
    """Train a model on labelled texts, or on a few of them and a teacher, and return it.

    Args:
        texts: A list of texts; or a file, or a list of paths, that holds texts and labels.
        labels: For a list of texts, each one's label, list of labels, score, or None.
        output: The model file to write. With it, a run keeps checkpoints.
        cv: Cross-validate on so many folds first, and store the scores in the model.
        resume: Go on from the last checkpoint.
        overwrite: Replace another run's checkpoint, or the file of `start_from`.
        work_dir: The folder for checkpoints, in place of one beside `output`.
        ray: A Ray cluster's address, or "local", to train on.
        workers: The number of processes there.
        options: `valid` (a file, or a pair of texts and labels), `unlabeled` (more texts, or
            files), `classes` (their names, a dictionary of descriptions, or a file),
            `sample_weight`, `start_from` (a model to train further), `threads`, any setting,
            `config` (a file or a dictionary of settings), and the options for reading files.
    """
    place = Placement(options.get("threads"), ray, workers)
    folder = Path(work_dir) if work_dir else None
    reading, chosen, named = split_options(options, Training)
    check_count("--cv", cv, least=2)
    if output:
        output = checked_output(
            output, [texts, *map(options.get, MoreData.__optional_keys__), *named]
        )
        folder = folder or output.with_name(output.name + ".work")
        earlier = [Path(name).resolve() for name in files_in(options.get("start_from"))]
        if output.resolve() in earlier and not overwrite:
            raise TiercnnError(
                f"{output} is the --from model, and the new one may be worse. Choose another -o "
                "and compare the two, or give --overwrite."
            )
    elif not folder and (resume or ray is not None):
        raise TiercnnError(
            "--resume and --ray need a place for checkpoints. Give -o or --work-dir."
        )
    if ray is not None and not workers:
        raise TiercnnError("Say how many processes should train, as in --workers 2.")
    if ray is not None and (cv or chosen.get("device", "cpu") != "cpu"):
        raise TiercnnError("--ray trains one model, on CPUs. Leave out --cv and --device.")

    with ExitStack() as stack:
        work = stack.enter_context(work_folder(folder, resume, overwrite)) if folder else None
        run = Run(place.threads, work)
        if ray is not None:
            sized = stack.enter_context(connected(place))  # before Ray is imported
            from tiercnn.integrations.ray_training import RayTraining

            run = replace(run, cluster=RayTraining(sized, ray == "local"))
        inputs = stack.enter_context(_inputs(texts, labels, reading, chosen, run, options))
        scores = cross_validated(inputs, cv) if cv else None
        stored = pipeline.train(inputs)
        if scores:
            stored.manifest.training["cross_validation"] = scores
        if output:
            stored.save(Path(output))
    return Model(stored, place.threads)


def cross_validate(
    texts: Data, labels: Any = None, *, cv: int = 5, **options: Unpack[Training]
) -> dict[str, Any]:
    """Train `cv` times on stratified folds. `texts`, `labels` and `options` are as for `train`.

    Returns each score's `mean`, standard deviation (`spread`), `interval` and `folds`.
    """
    check_count("--cv", cv or 0, least=2)
    reading, chosen, _ = split_options(options, Training)
    with _inputs(texts, labels, reading, chosen, Run(options.get("threads")), options) as inputs:
        return cross_validated(inputs, cv)


@contextmanager
def _inputs(
    texts: Data, labels: Any, reading: ReadOptions, chosen: Choices, run: Run, more: Training
) -> Iterator[Inputs]:
    """The inputs of a run. The texts of files are kept on disk until the block ends."""
    earlier = more.get("start_from")
    base = None if earlier is None else stored_of(opened(earlier, name="start_from"))
    settings, kernels = requested_settings(chosen, base), []
    if settings.device == "cpu" and files_in(texts):  # they compile while the files are read
        kernels = training_kernels(settings.optimizer, settings.precision == "int8")
    with compiling(kernels), Reader(reading, run.work.path if run.work else None) as reader:
        inputs = training_inputs(reader, texts, labels, more, settings, run, base)
        with progress_bar("Training") as on_step:
            yield replace(inputs, run=replace(run, on_step=on_step))
