"""What the loop learns from: tokens on disk, targets, and the validation rows."""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, on_host
from tiercnn.network.batch import Batch
from tiercnn.network.layers import Parameters
from tiercnn.network.model import WORDS, Network
from tiercnn.tasks.targets import Targets
from tiercnn.tasks.task import Task, Validation
from tiercnn.text.documents import Documents
from tiercnn.training.data.noise import Noise

_ROWS_AT_ONCE, _TOKENS_AT_ONCE = 500, 100_000


@dataclass(frozen=True)
class TrainingData:
    corpus: Documents  # the examples, a teacher's texts, and any validation data given apart
    task: Task
    targets: Targets  # of the first two
    rows: Array  # those of the epochs
    final_rows: Array  # those that join only the final pass
    validation: Validation | None
    class_weights: Floats
    # Only tokens that occur need a float32 vector and optimiser state. The rest have row -1.
    row_of_token: Ids
    initial_vectors: Floats
    fixed_rows: Array  # marks the vectors that are not trained
    fixed_columns: int  # nor are this many leading numbers of each
    noise: Noise | None = None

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
