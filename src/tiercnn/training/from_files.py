"""From what was read out of a user's files, to examples."""

from dataclasses import replace

from tiercnn.model_file import Label, StoredModel
from tiercnn.readers import LabelledData, ReadOptions, read_labelled
from tiercnn.readers.label_matching import in_known_spelling
from tiercnn.training.targets import Examples


def examples_of(
    data: LabelledData, validation_file: str | None, reading: ReadOptions, base: StoredModel | None
) -> tuple[Examples, Examples | None]:
    """Training and validation examples that spell their labels alike, and as `base` does."""
    judged = None
    if validation_file:
        # Phrases are for learning from; trees are judged on whole sentences.
        whole = replace(reading, format=reading.format and reading.format.removesuffix("-phrases"))
        judged = read_labelled([validation_file], whole, data.layout)
    multi_label = data.multi_label or bool(judged and judged.multi_label)
    known: list[Label] = []
    if base:
        known, multi_label = base.manifest.labels, multi_label or base.manifest.multi_label
    examples = Examples(data.texts, in_known_spelling(data, known, multi_label), multi_label)
    if judged is None:
        return examples, None
    known = [*known, *dict.fromkeys(examples.all_labels())]
    return examples, Examples(
        judged.texts, in_known_spelling(judged, known, multi_label), multi_label
    )
