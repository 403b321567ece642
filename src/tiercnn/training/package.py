"""Step 6: gather the contents of a model file, which docs/model-format.md describes."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.inference.table import table_scales
from tiercnn.network.model import SENTENCE_OUTPUT, WORDS
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.threads import thread_count
from tiercnn.storage.model_file import TOKEN_KINDS, Manifest, StoredModel
from tiercnn.storage.tensor_file import Tensors
from tiercnn.training.calibrate import Calibrated
from tiercnn.training.class_shares import rate_tensors, shift_of_logits
from tiercnn.training.data.overlap import seen_tensors
from tiercnn.training.familiarity import familiarity_tensors

_SIZING = "epochs", "batch_size", "learning_rate", "adversarial_step"


def package(done: Calibrated) -> StoredModel:
    used, task = done.job.settings, done.examples.task
    # Rates and batches stay as requested, so that --from sizes them anew.
    settings = asdict(done.requested)
    settings |= {name: getattr(used, name) for name in ("tiers", "filters", "epochs")}
    kinds = done.start.encoder.kinds
    settings |= {"boundaries": "sentencex"} if kinds is None else {}
    settings |= {"vectors": "random"} if used.variant == "rand" else {}
    manifest = Manifest(
        task=task.name,
        labels=done.labels,
        tiers=[tier.shape for tier in done.architecture.tiers[: used.tiers]],
        language=used.language,
        temperature=done.calibration.temperature,
        thresholds=done.calibration.thresholds,
        layout=done.layout,
        settings=json.loads(json.dumps(settings)),
        training=_record(done, shift := shift_of_logits(done)),
    )
    tensors = _weights(done) | ({} if kinds is None else {TOKEN_KINDS: kinds})
    tensors["output.bias"] += shift
    tensors |= familiarity_tensors(done, tensors["words.vectors"], shift) | rate_tensors(
        done, shift
    )
    return StoredModel(manifest, tensors | task.tensors() | seen_tensors(done.base, done.keys))


def _record(done: Calibrated, shift: Floats) -> dict[str, Any]:
    weights = done.data.class_weights * np.exp(shift)  # --from takes both out of the bias again
    record = {
        "rows": len(done.keys),
        "teacher": done.lessons and done.lessons.record,
        "vectors_revision": done.start.words.revision,
        "from": done.base and done.base.checksum(),
        "data_sha256": done.fingerprint["data"],
        "sizing": {name: getattr(done.job.settings, name) for name in _SIZING},
        "history": done.state.history,
        "best_epoch": done.state.best_epoch,
        "validation": done.scores,
        "workers": done.run.workers > 1 and done.run.workers,
        "class_weights": (weights != 1).any() and weights.tolist(),
    }
    return {key: value for key, value in record.items() if value or key in ("rows", "validation")}


def _weights(done: Calibrated) -> Tensors:
    parameters, before = done.start.parameters | done.state.parameters, done.start.words.vectors
    used, vectors = np.flatnonzero(done.data.row_of_token >= 0), before.copy()
    if done.settings.sentence_training == "joint":  # or else WORDS are the sentences' vectors
        vectors[used] = done.data.words(parameters)
    trained = used[(vectors[used] != before[used]).any(axis=1)]
    kept = [name for name in parameters if not name.startswith((WORDS, SENTENCE_OUTPUT))]
    ops = CpuOps(thread_count(done.run.threads))
    return {name: parameters[name] for name in kept} | {
        "output.bias": parameters["output.bias"] + np.log(done.data.class_weights),
        "tokenizer": np.frombuffer(done.start.words.tokenizer_definition.encode(), np.uint8),
        "words.vectors": vectors,
        "words.trained_ids": trained.astype(np.int32),
        "words.initial_vectors": before[trained],
        "table.scales": table_scales(ops, vectors, parameters, done.architecture.bottom),
    }
