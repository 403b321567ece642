"""Going on from a trained model, with new data."""

import numpy as np

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.model_file import StoredModel
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.settings import Settings
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.training.course import Course
from tiercnn.training.starting_point import StartingPoint, inherited_words
from tiercnn.training.targets import Examples

_SAMPLE_ROWS = 5000
_ROWS_TAKEN = 0.005  # the share that each absent label may still take


def hold_back_absent_labels(network: Network, parameters: Parameters, course: Course) -> None:
    """Lower each absent label's bias just so far that it takes few rows from the present ones.

    It was left out of the loss, so nothing else has set it against the new labels.
    """
    absent = course.targets.counts() == 0
    if course.multi_label or not absent.any():
        return
    rows = course.rows[:: len(course.rows) // _SAMPLE_ROWS + 1]
    logits = course.weighted_logits(network, parameters, rows)
    leads = logits[:, absent] - logits[:, ~absent].max(axis=1, keepdims=True)
    parameters["output.bias"][absent] -= np.quantile(leads, 1 - _ROWS_TAKEN, axis=0).clip(min=0)


def from_model(model: StoredModel, examples: Examples, settings: Settings) -> StartingPoint:
    """`examples` must spell the labels that the model knows as it does."""
    manifest, present = model.manifest, set(examples.all_labels())
    if examples.multi_label and not manifest.multi_label:
        raise TiercnnError(
            "The data has several labels a row, and the --from model gives one. Train a new "
            "model; --vectors MODEL starts it from this one's word vectors."
        )
    if len(present) < 2 and not examples.multi_label:
        raise TiercnnError(
            f"Every row has the label {listing(present)}, so there is nothing to tell it from. "
            "Add some rows of the model's other labels."
        )
    if new := sorted(present - set(manifest.labels), key=str):
        announce(f"New labels: {listing(new)}.")
    if absent := [label for label in manifest.labels if label not in present]:
        warn(
            f"The new data has no row of {listing(absent)}. The model keeps them, but cannot "
            "learn to tell them from new labels: add some of their rows for that."
        )
    words = inherited_words(model, examples, settings)
    encoder = Encoder(Tokenizer(words.tokenizer_definition), manifest.language)
    learnt = {k: v for k, v in model.tensors.items() if k.endswith((".weight", ".bias"))}
    # The stored bias includes the class weights, and this run will add its own.
    log_weights = np.log(np.float32(manifest.training.get("class_weights") or 1))
    learnt["output.bias"] = learnt["output.bias"] - log_weights
    calibration = manifest.temperature, manifest.thresholds or ()
    return StartingPoint(words, encoder, manifest.tiers, learnt, manifest.labels, *calibration)
