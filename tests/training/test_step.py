"""What one step does to the weights, and what the schedule asks of each step."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch_oracle
from numpy.testing import assert_allclose, assert_array_equal
from support import SMALL, fruit

from tiercnn.network.batch import Batch
from tiercnn.network.optimizers import Optimizer
from tiercnn.ops.cpu import CpuOps
from tiercnn.settings.resolve import requested_settings
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.job import State
from tiercnn.training.loop.schedule import Schedule
from tiercnn.training.loop.step import Learner
from tiercnn.training.pipeline import train

NO_NOISE = dict.fromkeys(["dropout", "sentence_dropout", "token_dropout", "label_smoothing"], 0)
PLAIN = SMALL | NO_NOISE | {"vectors": "random", "precision": "float32", "sentence_loss": 0}
PLAIN["noise"] = False
ROWS = np.arange(12)


def job_and_state(**settings):
    """What `train` would hand to the loop."""

    def stop(job, state, run):
        raise StopIteration(job, state)

    run = Run(cluster=SimpleNamespace(workers=1, train=stop))
    with pytest.raises(StopIteration) as stopped:
        train(Inputs(Examples(*fruit(300)), requested_settings(PLAIN | settings), run))
    return stopped.value.args


def gradients_of_a_step(job, state, monkeypatch):
    seen = {}
    monkeypatch.setattr(Optimizer, "step", lambda _, __, ___, gradients, *x: seen.update(gradients))
    Learner(job, CpuOps()).step(state, ROWS, 0.01)
    return seen


@pytest.mark.parametrize("length", [0.0, 0.3])
@pytest.mark.parametrize("tiers", [1, 2])
def test_the_adversarial_pass_adds_the_gradient_at_pushed_vectors(tiers, length, monkeypatch):
    job, state = job_and_state(tiers=tiers, adversarial_step=length)
    batch, shapes = Batch.of(job.data.corpus, ROWS), [x.shape for x in job.architecture.tiers]
    leaves = {k: torch.tensor(v).double().requires_grad_() for k, v in state.parameters.items()}
    words = leaves.pop("words").detach()[job.data.row_of_token[batch.distinct_tokens]]
    leaves["words"] = words.requires_grad_()

    def add_gradients(vectors):
        logits = torch_oracle.logits(leaves, vectors, batch.documents, shapes)
        targets = torch.tensor(job.data.targets.matrix(ROWS)).double()
        torch.nn.functional.cross_entropy(logits, targets).backward()

    add_gradients(words)
    if length:
        add_gradients(words + length * torch.nn.functional.normalize(words.grad))
    found = gradients_of_a_step(job, state, monkeypatch)
    for name, leaf in leaves.items():
        assert_allclose(found[name], leaf.grad, atol=1e-5, err_msg=name)


def test_the_adversarial_pass_drops_the_same_features(monkeypatch):
    once, twice = (
        gradients_of_a_step(*job_and_state(dropout=0.5, adversarial_step=x), monkeypatch)
        for x in (0.0, 1e-7)
    )
    assert_allclose(twice["output.weight"], 2 * once["output.weight"], atol=1e-5)


@pytest.mark.parametrize("word_rate", [0.15, 2.0])
def test_words_move_at_their_own_share_of_the_rate(word_rate):
    job, state = job_and_state(word_rate=word_rate)
    before = {name: weights.copy() for name, weights in state.parameters.items()}
    Learner(job, CpuOps()).step(state, ROWS, 0.01)
    # Adam's first step moves a weight by the rate, whatever the size of its gradient.
    moved = {name: np.abs(state.parameters[name] - x).max() for name, x in before.items()}
    expected = dict.fromkeys(before, 0.01) | {"words": 0.01 * word_rate}
    assert moved == pytest.approx(expected, rel=0.01)


def whole_schedule(job):
    """Each step's rows, and each step's rate."""
    schedule, history = Schedule(job), [{}] * job.settings.epochs
    first = State({}, {}, history=history)
    states = [replace(first, step=step) for step in range(schedule.steps(first))]
    return list(map(schedule.rows, states)), np.array(list(map(schedule.rate, states)))


def test_adam_warms_up_and_falls_and_does_so_again_at_half_the_rate():
    _, rates = whole_schedule(job_and_state(epochs=10, batch_size=27)[0])
    main, final = rates[:100], rates[100:]
    assert_allclose(main[:10], 0.001 * np.arange(1, 11))
    assert_allclose(main[9:], 0.01 * np.arange(91, 0, -1) / 91)
    assert final.max() == pytest.approx(0.005)
    assert max(final[0], final[-1]) < final.max()


def test_other_rules_keep_their_rate():
    _, rates = whole_schedule(job_and_state(epochs=10, batch_size=27, optimizer="adagrad")[0])
    assert set(rates[:100]) == {0.01}
    assert set(rates[100:]) == {0.005}


def test_each_epoch_sees_every_row_once_and_only_the_final_pass_sees_the_held_rows():
    job, _ = job_and_state(epochs=4, batch_size=27)
    batches, _ = whole_schedule(job)
    epochs, final = np.concatenate(batches[:40]).reshape(4, -1), np.concatenate(batches[40:])
    for epoch in epochs:
        assert_array_equal(np.sort(epoch), job.data.rows)
    assert len({tuple(epoch) for epoch in epochs}) == 4
    assert set(np.bincount(final, minlength=300)[job.data.final_rows]) == {2}
    assert len(final) == 2 * 3 * len(job.data.final_rows)
