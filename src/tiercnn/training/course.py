"""From examples to what the loop reads: tokens on disk, class numbers, and the validation split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tiercnn.arrays import Floats, Ids
from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.model_file import Label
from tiercnn.settings import Settings
from tiercnn.text.corpus import build_corpus
from tiercnn.text.documents import Documents
from tiercnn.training.loop import Course, Validation
from tiercnn.training.split import hold_out, text_keys
from tiercnn.training.starting_point import StartingPoint
from tiercnn.training.state import WORDS
from tiercnn.training.targets import Examples, Targets, class_weights
from tiercnn.training.validation import Judge, choose_metric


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
    corpus = build_corpus(examples.texts, start.encoder, len(start.shapes), folder)
    if not len(corpus.tokens):
        raise TiercnnError("Every text is blank. Name the right column with --text.")
    if given is None:
        rng = np.random.default_rng([settings.seed, 0, 1])
        held = hold_out(text_keys(examples.texts), targets, settings.validation_share, rng)
        judged_corpus, judged, judged_rows = corpus, targets, np.flatnonzero(held)
    else:
        if unknown := sorted(set(given.all_labels()) - set(classes), key=str):
            warn(f"Only the validation data has {listing(unknown)}: those rows count as errors.")
        held = np.zeros(len(targets), bool)
        judged_corpus = build_corpus(given.texts, start.encoder, len(start.shapes), folder)
        judged, judged_rows = Targets.of(given, classes), np.arange(len(given.labels))

    validation = None
    if len(judged_rows):
        weighted = settings.class_weight is not None
        metric = choose_metric(targets.counts(), examples.multi_label, weighted)
        labelled = judged.matrix(judged_rows), judged.weights[judged_rows]
        judge = Judge(*labelled, weights, examples.multi_label, metric)
        validation = Validation(judged_corpus, judged_rows, judge)
    corpora = [corpus] if given is None else [corpus, judged_corpus]
    return Course(
        corpus,
        targets,
        examples.multi_label,
        rows=np.flatnonzero(~held),
        final_rows=np.flatnonzero(held & settings.final_pass),
        validation=validation,
        row_of_token=_number_used_tokens(corpora, len(start.words.vectors)),
        logit_shift=np.log(weights),
        update_masks=_update_masks(settings),
    )


def _number_used_tokens(corpora: list[Documents], vocabulary: int) -> Ids:
    """Only tokens that occur need a float32 vector and optimiser state. The rest get -1."""
    used = np.zeros(vocabulary, bool)
    for corpus in corpora:
        for start in range(0, len(corpus.tokens), 1 << 22):
            used[corpus.tokens[start : start + (1 << 22)]] = True
    return np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)


def _update_masks(settings: Settings) -> dict[str, Floats]:
    masks = {}
    if settings.variant == "static":
        masks[WORDS] = np.zeros((1, 1), np.float32)
    return masks
