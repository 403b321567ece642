"""From what was read out of a user's files, to examples."""

from dataclasses import replace

from tiercnn.readers import LabelledData, ReadOptions, read_labelled
from tiercnn.readers.label_matching import in_known_spelling
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks import CLASSIFICATION, choose_task
from tiercnn.training.data.examples import Examples


def examples_of(
    data: LabelledData, validation_file: str | None, reading: ReadOptions, base: StoredModel | None
) -> tuple[Examples, Examples | None]:
    """Training and validation examples that spell their labels alike, and as `base` does."""
    held = None
    if validation_file:
        # Phrases are for learning from; trees are scored on whole sentences.
        whole = replace(reading, format=reading.format and reading.format.removesuffix("-phrases"))
        held = read_labelled([validation_file], whole, data.layout)
    columns = [part.labels for part in (data, held) if part]
    task = choose_task(*columns, default=base.task if base else CLASSIFICATION)
    known = base.manifest.labels if base else []
    examples = Examples(data.texts, task.conformed(in_known_spelling(data, known)), task)
    if held is None:
        return examples, None
    known = [*known, *dict.fromkeys(examples.all_labels())]
    return examples, Examples(held.texts, task.conformed(in_known_spelling(held, known)), task)
