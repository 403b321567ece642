"""`tiercnn check` and `tiercnn info`."""

from dataclasses import asdict

from tiercnn.cli.options import AsJson, Keep, Labelled, ModelPath, reads_labels
from tiercnn.cli.training_flags import Task
from tiercnn.readers import Layout, Origins, ReadOptions, read_labelled
from tiercnn.scratch import scratch_file
from tiercnn.writers.record_files import check_kept


@reads_labels
def check(
    *,
    data: Labelled,
    task: Task = None,
    keep: Keep = None,
    as_json: AsJson = False,
    reading: ReadOptions,
) -> None:
    """Show how a file is read, and what in it would hurt training."""
    from tiercnn.reports.terminal import print_data_check, print_json
    from tiercnn.settings.schema import check_settings
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.from_files import expects_scores
    from tiercnn.training.workflows.data_check import check_data

    asked = check_settings({"task": task or "auto"})["task"]
    with scratch_file() as file:
        origins, scores = Origins(keep or ()), expects_scores(asked)
        found = read_labelled(data, reading, None, TextSpool(file), None, scores, origins)
        check_kept(origins.kept, ["row", "line", "file", "label"])
        (print_json if as_json else print_data_check)(check_data(found, asked, origins))


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model, or name the one that a Parquet file of vectors came from."""
    from tiercnn.reports.terminal import print_description, print_json, print_table
    from tiercnn.storage.model_file import read_model
    from tiercnn.writers.vector_files import origin_of_vectors

    if origin := origin_of_vectors(model):
        print_json(origin) if as_json else print_table(None, origin.items(), left=2)
        return
    stored = read_model(model)
    report = asdict(stored.manifest)
    vocabulary, word_dimensions = stored.tensors["words.vectors"].shape
    report |= {
        "labels": report["labels"] if stored.task.has_labels else [],
        "text_columns": Layout.from_json(report["layout"]).text_columns,
        "vocabulary": vocabulary,
        "word_dimensions": word_dimensions,
        "dimensions": stored.architecture.top.shape.features,
        "bytes": model.stat().st_size,
        "checksum": stored.checksum(),
    }
    (print_json if as_json else print_description)(report)
