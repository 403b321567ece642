from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from simulated import SimulatedCluster, as_workers
from support import SMALL, fruit, seeds

from tiercnn import TiercnnError
from tiercnn.inference.model import Model
from tiercnn.ops.cpu import CpuOps
from tiercnn.settings.resolve import requested_settings
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.loop.workers import WorkerGroup
from tiercnn.training.pipeline import train

SETTINGS = SMALL | {"vectors": "random", "epochs": 12, "sync_steps": 2, "batch_size": 10}


@given(seeds, st.lists(st.sets(st.integers(0, 7)), min_size=2, max_size=4))
def test_a_word_is_averaged_over_the_workers_that_changed_it(seed, changed):
    rng = np.random.default_rng(seed)
    first = rng.standard_normal((9, 3), np.float32)
    own = [{"words": first.copy(), "bias": rng.standard_normal(4, np.float32)} for _ in changed]
    for parameters, rows in zip(own, changed, strict=True):
        parameters["words"][list(rows)] += rng.standard_normal((len(rows), 3), np.float32)
    words = [
        np.mean([x["words"][row] for x, rows in zip(own, changed, strict=True) if row in rows], 0)
        if any(row in rows for rows in changed)
        else first[row]
        for row in range(9)
    ]
    bias, sent = np.mean([x["bias"] for x in own], axis=0), set()

    def meet(group):
        noting = WorkerGroup(group.rank, group.size, lambda x: sent.add(x.shape) or group.total(x))
        noting.average(own[group.rank], [np.array(list(changed[group.rank]), np.int32)])

    as_workers(len(own), meet)
    assert sent == {(4,), (9,), (len(set().union(*changed)), 3)}
    for parameters in own:
        assert_array_equal(parameters["words"], own[0]["words"])
        assert_allclose(parameters["words"], words, atol=1e-6)
        assert_allclose(parameters["bias"], bias, atol=1e-6)


@given(st.integers(1, 20), st.integers(1, 6))
def test_every_row_goes_to_one_worker_and_no_worker_goes_without(count, size):
    rows = np.arange(count)
    shares = [WorkerGroup(rank, size).share(rows) for rank in range(size)]
    assert set(np.concatenate(shares)) == set(rows)
    assert sum(map(len, shares)) == max(count, size)
    assert all(map(len, shares))
    joined = as_workers(size, lambda group: group.map_rows(lambda x: np.float32(x[:, None]), rows))
    assert all(each.ravel().tolist() == rows.tolist() for each in joined)


@pytest.mark.parametrize(
    ("size", "more"), [(2, {}), (8, {"tiers": 1, "epochs": 40}), (3, {"patience": 2})]
)
def test_workers_take_equal_steps_end_alike_and_learn(size, more):
    class Compared(SimulatedCluster):
        def train(self, job, state, run):
            first, *others = states = self.every_state(job, state)
            for other in others:
                assert (other.step, other.history) == (first.step, first.history)
                for name, weights in other.parameters.items():
                    assert_array_equal(weights, first.parameters[name])
            return states[0]

    stored = train(
        Inputs(
            Examples(*fruit(301)), requested_settings(SETTINGS | more), Run(cluster=Compared(size))
        )
    )
    texts, labels = fruit(60, seed=1)
    assert Model(stored).predict(texts) == labels
    assert stored.manifest.training["workers"] == size


def test_an_overflow_stops_all_workers_together():
    class Told(SimulatedCluster):
        def train(self, job, state, run):
            def work(group):
                with pytest.raises(TiercnnError, match="overflowed") as caught:
                    Trainer(job, CpuOps(), group).run(deepcopy(state))
                return caught.value

            raise as_workers(self.workers, work)[0]

    settings = requested_settings(SETTINGS | {"learning_rate": 1e30})
    with pytest.raises(TiercnnError):
        train(Inputs(Examples(*fruit(300)), settings, Run(cluster=Told(3))))
