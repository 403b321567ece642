"""`tiercnn evaluate`."""

from tiercnn.cli.options import AsJson, Labelled, ModelPath, Threads, reads_data
from tiercnn.readers import Layout, ReadOptions, read_labelled


@reads_data
def evaluate(
    *,
    model: ModelPath,
    data: Labelled,
    as_json: AsJson = False,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Score a model on labelled texts."""
    from tiercnn.inference.model import Model
    from tiercnn.model_file import MULTI_LABEL, read_model
    from tiercnn.reports.evaluation import evaluation, predicted_lists
    from tiercnn.reports.label_matching import in_known_spelling
    from tiercnn.reports.terminal import print_evaluation, print_json

    stored = read_model(model)
    known, multi_label = stored.manifest.labels, stored.manifest.task == MULTI_LABEL
    found = read_labelled(data, reading, Layout.from_json(stored.manifest.layout))
    predicted = predicted_lists(Model(stored, threads), found.texts)
    report = evaluation(in_known_spelling(found, known, as_lists=True), predicted, known)
    if as_json:
        print_json(report)
    else:
        print_evaluation(report, multi_label)
