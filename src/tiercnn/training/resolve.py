"""Step 3: fill in the settings that follow the data, and turn every row into tokens."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.network.architecture import Architecture
from tiercnn.randomness import Stream, generator
from tiercnn.settings.resolve import DataSize, ResolvedSettings, resolved_settings
from tiercnn.storage.model_file import TOKEN_COUNTS
from tiercnn.tasks.folds import text_keys
from tiercnn.tasks.targets import class_weights, is_lopsided
from tiercnn.tasks.task import Validation
from tiercnn.text.corpus import build_corpus
from tiercnn.text.documents import Documents
from tiercnn.training.data.noise import Noise
from tiercnn.training.data.overlap import doubt_of_base
from tiercnn.training.data.rare_tokens import TokenUse
from tiercnn.training.data.training_data import TrainingData
from tiercnn.training.teach import Taught


@dataclass(frozen=True, kw_only=True)
class Resolved(Taught):
    settings: ResolvedSettings  # nothing after this step has a default
    architecture: Architecture
    data: TrainingData  # its rows are the examples, the lessons' texts, and then `validation`
    token_use: TokenUse
    doubt: str | None  # why the validation scores may be inflated


def resolve(taught: Taught) -> Resolved:
    given, keys, start = taught.validation, taught.keys, taught.start
    scored = text_keys(given.texts) if given else keys[taught.held[: len(keys)]]
    if doubt := doubt_of_base(taught.base, scored):
        warn(f"The validation scores may be inflated: {doubt}.")
    rows, with_rows = int((~taught.held).sum()), int(taught.targets.present().sum())
    size = DataSize(rows, len(taught.labels), with_rows, start.sentences)
    settings = taught.teacher.paced(resolved_settings(taught.requested, size, taught.run.workers))
    work = taught.run.work
    texts = chain(taught.examples.texts, *(x.texts for x in (taught.lessons, given) if x))
    corpus = build_corpus(texts, start.encoder, settings.tiers, work.path if work else None)
    use, noise = _token_use(taught, corpus, settings.hides_rare_tokens), None
    if settings.noise and settings.sentence_training == "joint":
        vocabulary = start.words.tokenizer_definition, start.encoder.tokenizer, use.counts()
        rivals = len(taught.labels) if taught.examples.task.exclusive else 2
        noise = Noise.of(*vocabulary, rivals, generator(settings.seed, Stream.NOISE))
    data = _training_data(taught, settings, corpus, noise)
    if settings.hides_rare_tokens:
        is_rare = use.counts()[data.row_of_token >= 0] == 0
        data = replace(data, fixed_rows=data.fixed_rows | is_rare)
    found = {"settings": settings, "data": data, "token_use": use, "doubt": doubt}
    return taught.then(Resolved, architecture=start.architecture(settings), **found)


def _training_data(
    taught: Taught, settings: ResolvedSettings, corpus: Documents, noise: Noise | None
) -> TrainingData:
    examples, given, held = taught.examples, taught.validation, taught.held
    task, targets, labels = examples.task, taught.targets, taught.labels
    weights = class_weights(settings.class_weight, targets, labels)
    if corpus.sentence_offsets[corpus.document_offsets[len(targets)]] == 0:
        raise TiercnnError("Every text is blank. Name the right column with --text.")

    scored, rows, first_row = targets, np.flatnonzero(held), 0
    if given:
        if unknown := sorted(set(given.all_labels()) - set(labels), key=str):
            warn(f"Only the validation data has {listing(unknown)}: those rows count as errors.")
        scored = replace(given, task=task).targets(labels)  # in the training's units
        rows, first_row = np.arange(len(given.labels)), len(targets)
    counts = targets.counts()
    metric = task.choose_metric(counts, settings.class_weight is not None)
    unstated = None if scored.unknown is None else scored.unknown[rows]
    validation = Validation(
        first_row + rows, task.truth(scored, rows), scored.weights[rows], weights, metric, unstated
    )

    # Where weights set a rare class against the rest, the final pass gains nothing, and the
    # slightest shift in the logits changes many decisions after they were scored.
    is_delicate = (weights != 1).any() and (not task.exclusive or is_lopsided(counts))
    has_final_pass = settings.final_pass and not is_delicate

    words = taught.start.words
    used = np.zeros(len(words.vectors), bool)
    for first in range(0, len(corpus.tokens), 1 << 22):
        used[corpus.tokens[first : first + (1 << 22)]] = True
    if noise:
        used[noise.fillers] = used[noise.slips] = True
    depth = words.vectors.shape[1]
    fixed_columns = {"static": depth, "extended": depth - settings.extra_dimensions}
    fixed_tokens = words.pretrained if settings.variant == "unknown-only" else 0
    epoch_rows = np.setdiff1d(np.flatnonzero(~held), taught.spared, assume_unique=True)
    learnt, epoch_rows = taught.teacher.arranged(targets, epoch_rows, weights)
    return TrainingData(
        corpus,
        task,
        learnt,
        rows=epoch_rows,
        final_rows=np.flatnonzero(held & has_final_pass),
        validation=validation if len(rows) else None,
        class_weights=weights,
        row_of_token=np.where(used, np.cumsum(used) - 1, -1).astype(np.int32),
        initial_vectors=words.vectors[used].astype(np.float32),
        fixed_rows=np.flatnonzero(used) < fixed_tokens,
        fixed_columns=fixed_columns.get(settings.variant, 0),
        noise=noise,
    )


def _token_use(taught: Taught, corpus: Documents, hides: bool) -> TokenUse:
    own = taught.keys if taught.examples.owners is None else taught.examples.owners
    owners = np.r_[own, text_keys(taught.teacher.pool if taught.lessons else [])]
    earlier = np.zeros(len(taught.start.words.vectors), np.int64)
    if taught.base and (counts := taught.base.tensors.get(TOKEN_COUNTS)) is not None:
        earlier[: len(counts)] = counts
    return TokenUse(corpus, owners, earlier, fewest_texts=2 if hides else 1)
