"""`tiercnn check` and `tiercnn info`."""

import tempfile
from dataclasses import asdict

from tiercnn.cli.options import AsJson, Labelled, ModelPath, reads_data
from tiercnn.cli.training_flags import Task
from tiercnn.readers import Layout, ReadOptions, read_labelled


@reads_data
def check(
    *, data: Labelled, task: Task = None, as_json: AsJson = False, reading: ReadOptions
) -> None:
    """Show how a file is read, and what in it would hurt training."""
    from tiercnn.reports.terminal import print_data_check, print_json
    from tiercnn.settings.schema import check_settings
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.from_files import expects_scores
    from tiercnn.training.workflows.data_check import check_data

    asked = check_settings({"task": task or "auto"})["task"]
    with tempfile.TemporaryFile() as file:
        found = read_labelled(data, reading, None, TextSpool(file), scores=expects_scores(asked))
        (print_json if as_json else print_data_check)(check_data(found, asked))


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model."""
    from tiercnn.reports.terminal import print_description, print_json
    from tiercnn.storage.model_file import read_model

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
