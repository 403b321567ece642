"""`tiercnn check` and `tiercnn info`."""

from dataclasses import asdict

from tiercnn.cli.options import AsJson, Labelled, ModelPath, reads_data
from tiercnn.readers import Layout, ReadOptions, read_labelled


@reads_data
def check(*, data: Labelled, as_json: AsJson = False, reading: ReadOptions) -> None:
    """Show how a file is read, and what in it would hurt training."""
    found = read_labelled(data, reading)

    from tiercnn.reports.terminal import print_data_check, print_json
    from tiercnn.training.workflows.data_check import check_data

    (print_json if as_json else print_data_check)(check_data(found))


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model."""
    from tiercnn.reports.terminal import print_description, print_json
    from tiercnn.storage.model_file import read_model

    stored = read_model(model)
    report = asdict(stored.manifest)
    vocabulary, word_dimensions = stored.tensors["words.vectors"].shape
    report |= {
        "text_columns": Layout.from_json(report["layout"]).text_columns,
        "vocabulary": vocabulary,
        "word_dimensions": word_dimensions,
        "dimensions": stored.architecture.top.shape.features,
        "bytes": model.stat().st_size,
        "checksum": stored.checksum(),
    }
    (print_json if as_json else print_description)(report)
