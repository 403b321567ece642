"""With `tiers = "auto"`: dropping a second tier from which the validation rows gain nothing.

The rival keeps the trained first tier, and learns to read whole texts in one short pass. On the
validation rows of Amazon and DBpedia, that scores as one tier does that is trained from the start.
"""

from dataclasses import replace

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import announce, quietly
from tiercnn.network.layers import Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, WORDS, Network
from tiercnn.ops.interface import Ops
from tiercnn.tasks.task import Validation
from tiercnn.text.documents import Documents
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import Trainer

_FEWEST_VALIDATION_ROWS = 500  # fewer cannot show a gain of a point
_MOST_ROWS, _RATE = 10_000, 0.25  # of the short pass; the rate is a share of the run's
_NO_LOSS = 0.002  # nats a row


def without_idle_second_tier(job: Job, state: State, ops: Ops) -> tuple[Job, State]:
    """The job and the state of a one-tier model if it does as well, and otherwise those given."""
    data, held = job.data, job.data.validation
    if held is None or held.evidence < _FEWEST_VALIDATION_ROWS:
        return job, state
    rival = _one_tier(job)
    best = _refitted(rival, ops, state.best, data.rows)
    score, losses = _scored(job, ops, state.best, held)
    rival_score, rival_losses = _scored(rival, ops, best, held)
    gains = rival_losses - losses
    if score > rival_score or gains.mean() > gains.std() / len(gains) ** 0.5 + _NO_LOSS:
        return job, state
    announce(
        f"Keeping one tier, which predicts faster, and does as well on the {len(held.rows):,} "
        "validation rows. --tiers 2 keeps both."
    )
    last = best
    if len(data.final_rows):
        last = _refitted(rival, ops, state.parameters, np.r_[data.rows, data.final_rows])
    return rival, replace(state, parameters=last, best=best)


def _one_tier(job: Job) -> Job:
    corpus = job.data.corpus
    starts = corpus.sentence_offsets[corpus.document_offsets]
    whole = Documents(corpus.tokens, starts, np.arange(len(starts)))
    bottom, _ = job.architecture.split(1)
    return Job(bottom, replace(job.data, corpus=whole), replace(job.settings, tiers=1))


def _refitted(job: Job, ops: Ops, trained: Parameters, rows: Array) -> Parameters:
    """After a pass over some of these rows, in which the word vectors stay as they are."""
    words = job.data.words(trained)
    every = np.ones(len(words), bool)
    data = replace(job.data, initial_vectors=words, fixed_rows=every, validation=None)
    data = replace(data, rows=rows[:: len(rows) // _MOST_ROWS + 1], final_rows=rows[:0])
    rate = _RATE * job.settings.learning_rate
    settings = replace(job.settings, epochs=1, adversarial_step=0.0, learning_rate=rate)
    # The output layer starts from that of the sentences' own loss.
    learnt = {
        name.replace(SENTENCE_OUTPUT, "output"): weights
        for name, weights in trained.items()
        if not name.startswith("output")
    }
    short = Job(job.architecture, data, settings)
    state = short.initial_state(learnt)
    with quietly():
        Trainer(short, ops).run(state)
    return state.parameters | {WORDS: words}


def _scored(job: Job, ops: Ops, parameters: Parameters, held: Validation) -> tuple[float, Floats]:
    """The validation metric, and each row's calibrated loss."""
    task, on_device = job.data.task, {name: ops.put(x) for name, x in parameters.items()}
    logits = job.data.weighted_logits(Network(ops, job.architecture), on_device, held.rows)
    calibrated = logits / np.float32(task.temperature(logits, held))
    losses, _ = task.loss(calibrated, held.targets.astype(np.float32))
    return task.scores(logits, held)[held.metric], losses
