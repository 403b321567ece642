"""What the loop learns from: tokens on disk, class numbers, and the validation split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, on_host
from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.model_file import Label
from tiercnn.network.batch import Batch
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.settings import Settings
from tiercnn.text.corpus import build_corpus
from tiercnn.text.documents import Documents
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.split import hold_out, text_keys
from tiercnn.training.starting_point import StartingPoint
from tiercnn.training.state import WORDS
from tiercnn.training.targets import Examples, Targets, class_weights
from tiercnn.training.validation import Judge, choose_metric

_ROWS_AT_ONCE, _TOKENS_AT_ONCE = 500, 100_000


@dataclass(frozen=True)
class Validation:
    rows: Array
    judge: Judge


@dataclass(frozen=True)
class Course:
    corpus: Documents  # the examples, then any validation data that was given apart
    targets: Targets  # of the examples
    multi_label: bool
    rows: Array  # those of the epochs
    final_rows: Array  # those that join only the final pass
    validation: Validation | None
    class_weights: Floats
    # Only tokens that occur need a float32 vector and optimiser state. The rest have row -1.
    row_of_token: Ids
    first_vectors: Floats
    fixed_rows: int  # this many leading rows of the vectors are not trained
    fixed_columns: int  # likewise

    @property
    def trains_words(self) -> bool:
        rows, columns = self.first_vectors.shape
        return bool(self.fixed_rows < rows and self.fixed_columns < columns)

    def words(self, parameters: Parameters) -> Floats:
        return parameters.get(WORDS, self.first_vectors)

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
        """Training ignores class weights: adding their logs to the logits has the same optimum."""
        return self.outputs(network, parameters, rows, last=True) + np.log(self.class_weights)


def plan_course(
    examples: Examples,
    given: Examples | None,  # validation data; None: hold some out
    targets: Targets,
    classes: Sequence[Label],
    start: StartingPoint,
    settings: Settings,
    folder: Path | None,
) -> Course:
    weights = class_weights(settings.class_weight, targets, classes)
    texts = (text for part in (examples, given) if part for text in part.texts)
    corpus = build_corpus(texts, start.encoder, len(start.shapes), folder)
    if corpus.sentence_offsets[corpus.document_offsets[len(targets)]] == 0:
        raise TiercnnError("Every text is blank. Name the right column with --text.")
    if given is None:
        rng = generator(settings.seed, Stream.SPLIT)
        held = hold_out(text_keys(examples.texts), targets, settings.validation_share, rng)
        judged, judged_rows, first_judged = targets, np.flatnonzero(held), 0
    else:
        if unknown := sorted(set(given.all_labels()) - set(classes), key=str):
            warn(f"Only the validation data has {listing(unknown)}: those rows count as errors.")
        held = np.zeros(len(targets), bool)
        judged, first_judged = Targets.of(given, classes), len(targets)
        judged_rows = np.arange(len(judged))

    validation = None
    if len(judged_rows):
        weighted = settings.class_weight is not None
        metric = choose_metric(targets.counts(), examples.multi_label, weighted)
        labelled = judged.matrix(judged_rows), judged.weights[judged_rows]
        judge = Judge(*labelled, weights, examples.multi_label, metric)
        validation = Validation(first_judged + judged_rows, judge)

    used = np.zeros(len(start.words.vectors), bool)
    for first in range(0, len(corpus.tokens), 1 << 22):
        used[corpus.tokens[first : first + (1 << 22)]] = True
    depth = start.words.vectors.shape[1]
    fixed_columns = {"static": depth, "extended": depth - settings.extra_dimensions}
    fixed_tokens = start.words.pretrained if settings.variant == "unknown-only" else 0
    return Course(
        corpus,
        targets,
        examples.multi_label,
        rows=np.flatnonzero(~held),
        final_rows=np.flatnonzero(held & settings.final_pass),
        validation=validation,
        class_weights=weights,
        row_of_token=np.where(used, np.cumsum(used) - 1, -1).astype(np.int32),
        first_vectors=start.words.vectors[used].astype(np.float32),
        fixed_rows=int(used[:fixed_tokens].sum()),
        fixed_columns=fixed_columns.get(settings.variant, 0),
    )
