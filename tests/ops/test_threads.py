import threading

import pytest

from tiercnn import TiercnnError
from tiercnn.ops.threads import Pool, thread_count


def test_thread_counts(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert list(map(thread_count, [5, None, -1, -2, -99])) == [5, 8, 8, 7, 1]
    with pytest.raises(TiercnnError, match="threads"):
        thread_count(0)


def test_pool_runs_tasks_at_once_and_keeps_their_order():
    meeting = threading.Barrier(3, timeout=30)
    assert Pool(3).run([lambda n=n: (meeting.wait(), n)[1] for n in range(3)]) == [0, 1, 2]


def test_pool_passes_on_a_helper_threads_error():
    meeting = threading.Barrier(2, timeout=30)

    def task():
        meeting.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with pytest.raises(ZeroDivisionError):
        Pool(2).run([task, task])
