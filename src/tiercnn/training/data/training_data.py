"""What the loop learns from: tokens on disk, targets, and the validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, on_host
from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.network.batch import Batch
from tiercnn.network.layers import Parameters
from tiercnn.network.model import WORDS, Network
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.tasks.targets import Label, Targets, class_weights, is_lopsided
from tiercnn.tasks.task import Task, Validation
from tiercnn.text.corpus import build_corpus
from tiercnn.text.documents import Documents
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.starting_point import StartingPoint

_ROWS_AT_ONCE, _TOKENS_AT_ONCE = 500, 100_000


@dataclass(frozen=True)
class TrainingData:
    corpus: Documents  # the examples, then any validation data that was given apart
    task: Task
    targets: Targets  # of the examples
    rows: Array  # those of the epochs
    final_rows: Array  # those that join only the final pass
    validation: Validation | None
    class_weights: Floats
    # Only tokens that occur need a float32 vector and optimiser state. The rest have row -1.
    row_of_token: Ids
    initial_vectors: Floats
    fixed_rows: Array  # marks the vectors that are not trained
    fixed_columns: int  # nor are this many leading numbers of each

    @property
    def trains_words(self) -> bool:
        return not self.fixed_rows.all() and self.fixed_columns < self.initial_vectors.shape[1]

    def passes_after(self, epoch: int, last: int) -> bool:
        """Whether the final pass may follow the epoch that is kept.

        Macro-F1 picks an earlier one for its balance between the classes, which a pass would undo.
        """
        return epoch == last or not (self.validation and self.validation.metric == "macro_f1")

    def words(self, parameters: Parameters) -> Floats:
        return parameters.get(WORDS, self.initial_vectors)

    def spread_rows(self, most: int) -> Array:
        """At most that many training rows, taken evenly."""
        return self.rows[:: len(self.rows) // most + 1]

    def outputs(self, network: Network, parameters: Parameters, rows: Array, last: bool) -> Floats:
        """These rows' logits if `last`, else their paragraph vectors."""
        parts = []
        for chosen in self._in_batches(rows):
            batch = Batch.of(self.corpus, chosen)
            word_rows = self.row_of_token[batch.distinct_tokens]
            vectors = network.ops.gather(self.words(parameters), word_rows)
            forward = network.forward if last else network.features
            parts.append(on_host(forward(parameters, vectors, batch.documents)[0]))
        return np.concatenate(parts)

    def _in_batches(self, rows: Array) -> list[Array]:
        """Long texts come fewer at a time, since a device's memory grows with the tokens."""
        starts, sentences = self.corpus.sentence_offsets, self.corpus.document_offsets
        lengths = starts[sentences[rows + 1]] - starts[sentences[rows]]
        filled = np.maximum(lengths, _TOKENS_AT_ONCE // _ROWS_AT_ONCE).cumsum()
        return np.split(rows, np.flatnonzero(np.diff(filled // _TOKENS_AT_ONCE)) + 1)

    def weighted_logits(self, network: Network, parameters: Parameters, rows: Array) -> Floats:
        """Logits plus the class weights' logs, which has the optimum of a weighted loss."""
        return self.outputs(network, parameters, rows, last=True) + np.log(self.class_weights)


def prepare_data(
    examples: Examples,
    given: Examples | None,  # validation data
    held: Array,  # without it, marks the examples that are held out
    targets: Targets,
    labels: Sequence[Label],
    start: StartingPoint,
    settings: ResolvedSettings,
    folder: Path | None,
) -> TrainingData:
    weights = class_weights(settings.class_weight, targets, labels)
    texts = (text for part in (examples, given) if part for text in part.texts)
    corpus = build_corpus(texts, start.encoder, settings.tiers, folder)
    if corpus.sentence_offsets[corpus.document_offsets[len(targets)]] == 0:
        raise TiercnnError("Every text is blank. Name the right column with --text.")

    scored, rows, first_row = targets, np.flatnonzero(held), 0
    if given:
        if unknown := sorted(set(given.all_labels()) - set(labels), key=str):
            warn(f"Only the validation data has {listing(unknown)}: those rows count as errors.")
        scored = replace(given, task=examples.task).targets(labels)  # in the training's units
        rows, first_row = np.arange(len(given.labels)), len(targets)
    counts = targets.counts()
    metric = examples.task.choose_metric(counts, settings.class_weight is not None)
    validation = Validation(
        first_row + rows, examples.task.truth(scored, rows), scored.weights[rows], weights, metric
    )

    # Where weights set a rare class against the rest, the final pass gains nothing, and the
    # slightest shift in the logits changes many decisions after they were scored.
    is_delicate = (weights != 1).any() and (not examples.task.exclusive or is_lopsided(counts))
    has_final_pass = settings.final_pass and not is_delicate

    used = np.zeros(len(start.words.vectors), bool)
    for first in range(0, len(corpus.tokens), 1 << 22):
        used[corpus.tokens[first : first + (1 << 22)]] = True
    depth = start.words.vectors.shape[1]
    fixed_columns = {"static": depth, "extended": depth - settings.extra_dimensions}
    fixed_tokens = start.words.pretrained if settings.variant == "unknown-only" else 0
    return TrainingData(
        corpus,
        examples.task,
        targets,
        rows=np.flatnonzero(~held),
        final_rows=np.flatnonzero(held & has_final_pass),
        validation=validation if len(rows) else None,
        class_weights=weights,
        row_of_token=np.where(used, np.cumsum(used) - 1, -1).astype(np.int32),
        initial_vectors=start.words.vectors[used].astype(np.float32),
        fixed_rows=np.flatnonzero(used) < fixed_tokens,
        fixed_columns=fixed_columns.get(settings.variant, 0),
    )
