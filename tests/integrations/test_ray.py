"""Real Ray clusters. Ray probes addresses outside the machine, so each runs with only loopback."""

import os
import queue
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from simulated import SimulatedCluster
from support import FIXTURES, ROOT, SMALL, TIERCNN, fruit, wait_for, write_csv, write_small_config

from tiercnn import TiercnnError, load
from tiercnn.integrations import ray_training
from tiercnn.integrations.ray_cluster import Workers, _sized
from tiercnn.readers.sources.shards import shards
from tiercnn.settings.resolve import requested_settings
from tiercnn.storage.model_file import read_model
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.checkpoints import CHECKPOINT_NAME, read_checkpoint
from tiercnn.training.loop.job import State
from tiercnn.training.loop.workers import WorkerGroup
from tiercnn.training.pipeline import train

ADDRESS = "127.0.0.1:6399"
QUICK = {
    "RAY_worker_niceness": "0",  # or the tests that run beside Ray's workers starve them
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # each start and each checkpoint waits for one
}
ENVIRONMENT = QUICK | {
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps to loopback
    "PYTHONUNBUFFERED": "1",
}
# The command, with steps of at least 40 ms: a short run then outlasts a few checkpoints anywhere.
PACED = """
import time
from tiercnn.integrations import ray_training

def paced(given):
    is_due = ray_training.Clock.is_due
    ray_training.Clock.is_due = lambda clock: time.sleep(0.04) or is_due(clock)
    ray_training._work(given)  # on a worker, where this is still the real one

ray_training._work = paced
import tiercnn.__main__
"""


@pytest.fixture(scope="module")
def isolated():
    command = [ROOT / "experiments/loopback-only"]
    has_tools = shutil.which("unshare") and shutil.which("ip")
    if not has_tools or subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode:
        pytest.skip("needs a network namespace: Linux with unshare and ip")
    return command


@pytest.fixture(scope="module")
def cluster(isolated):
    """The process of a cluster of two CPUs, as an operator starts one."""
    with tempfile.TemporaryDirectory() as folder:  # a short path, for Ray's sockets
        command = [*isolated, Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
        flags = "--disable-usage-stats --include-dashboard=false --num-cpus=2 --port=6399"
        command += [*flags.split(), "--node-ip-address=127.0.0.1", f"--temp-dir={folder}"]
        log, environment = Path(folder, "head.log"), os.environ | ENVIRONMENT
        with (
            log.open("w") as output,
            psutil.Popen(command, env=environment, stdout=output, stderr=output) as head,
        ):
            try:
                wait_for(lambda: "runtime started" in log.read_text(), head)
                yield head
            finally:
                for process in [*head.children(recursive=True), head]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@contextmanager
def started(cluster, *arguments, program=TIERCNN):
    inside = ["nsenter", f"--target={cluster.pid}", "--user", "--net", "--preserve-credentials"]
    command = [*inside, *program, *map(str, arguments), "--ray", ADDRESS]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | ENVIRONMENT
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process, status=0):
    said = process.communicate(timeout=200)[1]
    assert process.returncode == status, said
    assert "Traceback" not in said
    return said


def busy(cluster, kind):
    def is_one(process):
        with suppress(psutil.Error):
            return kind in "".join(process.cmdline())

    return list(filter(is_one, cluster.children(recursive=True)))


@pytest.fixture
def training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(300))
    write_small_config(tmp_path / "small.toml", sync_steps=2)
    return ["train", "fruit.csv", "--config", "small.toml", "-o", "model", "--workers", "2"]


def listeners(process):
    """Each (address, port) that is listened on in the process's network namespace."""
    net = Path(f"/proc/{process.pid}")
    if (net / "ns/net").readlink() == Path("/proc/self/ns/net").readlink():  # not yet its own
        return set()
    rows = [x.split() for name in ("tcp", "tcp6") for x in (net / "net" / name).open()]
    found = set()
    for address, port in (row[1].split(":") for row in rows if row[3] == "0A"):
        words = np.frombuffer(bytes.fromhex(address), ">u4").astype("=u4")
        found.add((ip_address(words.tobytes()), int(port, 16)))
    return found


def test_a_local_cluster_computes_what_a_simulated_one_does(isolated, training, tmp_path):
    """Beside an outward address, which leads nowhere, and with Ray imported beforehand."""
    outward = (
        "PATH=$PATH:/usr/sbin:/sbin; ip link add out type veth peer name end && ip link set out up "
        '&& ip addr add 192.0.2.7/24 dev out && ip route add default dev out && exec "$@"'
    )
    program = ["sh", "-c", outward, "sh", sys.executable, "-c", "import ray, tiercnn.__main__"]
    command = [*isolated, *program, *training, "--epochs", "5", "--ray", "local"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | QUICK | {"RAY_TMPDIR": folder}
        process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        listening = set()
        while process.poll() is None:
            with suppress(OSError):
                listening |= listeners(process)
            time.sleep(0.2)
        said = ending(process)
        log = Path(folder, "ray/session_latest/logs/dashboard.log").read_text()
    assert len(listening) > 5
    assert {
        x for x in listening if not (getattr(x[0], "ipv4_mapped", None) or x[0]).is_loopback
    } == set()
    assert "Usage reporting is disabled" in log
    assert log.count("metadata request: Please check proxy URL") == 3  # Azure, Google and AWS
    assert said.count("Epoch 5/5") == 1
    settings = requested_settings(SMALL | {"vectors": "random", "sync_steps": 2, "epochs": 5})
    expected = train(Inputs(Examples(*fruit(300)), settings, Run(cluster=SimulatedCluster(2))))
    for name, tensor in read_model(tmp_path / "model").tensors.items():
        assert_array_equal(tensor, expected.tensors[name], name)
    assert not (tmp_path / "model.work").exists()


def test_training_outlives_a_killed_worker_and_a_stopped_command(cluster, training, tmp_path):
    training, checkpoint = [*training, "--epochs", 70], tmp_path / "model.work" / CHECKPOINT_NAME
    paced = [sys.executable, "-c", PACED]
    with started(cluster, *training, program=paced) as process:
        wait_for(checkpoint.exists, process)
        process.send_signal(signal.SIGINT)
        assert "--resume" in ending(process, status=130)
    steps = [read_checkpoint(checkpoint)[0].step]
    with started(cluster, *training, "--resume", program=paced) as process:
        while len(steps) < 3:  # Ray has taken note of one checkpoint by the time of the next
            wait_for(lambda: read_checkpoint(checkpoint)[0].step > steps[-1], process)
            steps.append(read_checkpoint(checkpoint)[0].step)
        busy(cluster, "RayTrainWorker")[-1].kill()
        said = ending(process)
    assert f"Resuming from step {steps[0]:,}." in said
    assert int(re.search(r"go on from step ([\d,]+)", said)[1].replace(",", "")) >= steps[1]
    history = read_model(tmp_path / "model").manifest.training["history"]
    assert [record["epoch"] for record in history] == list(range(1, 71))
    texts, labels = fruit(60, seed=1)
    assert load(tmp_path / "model").predict(texts) == labels
    assert not (tmp_path / "model.work").exists()


@pytest.fixture
def folder(tmp_path):
    """Two formats, a subfolder, a file with no row, a missing text and a mark to pass over."""
    (root := tmp_path / "texts" / "day=2").mkdir(parents=True)
    texts = fruit(30_000, seed=3)[0]
    for path, rows in {"../a.parquet": range(100), "../b.parquet": [], "a.parquet": [100]}.items():
        cells = [None if row == 7 else texts[row] for row in rows]
        table = {"id": pa.array(rows, pa.int64()), "text": pa.array(cells, pa.string())}
        pq.write_table(pa.table(table), root / path)
    write_csv(root / "z.csv", ["id", "body"], range(101, 30_000), texts[101:])
    (root.parent / "_SUCCESS").touch()
    return root.parent


def test_predictions_equal_local_ones_though_a_worker_dies(
    cluster, tiercnn, marked_up_model, folder, tmp_path
):
    output, flags = tmp_path / "all.parquet", ["--top-k", 2]
    with started(cluster, "predict", marked_up_model, folder, "-o", output, *flags) as process:
        wait_for(lambda: list(tmp_path.glob(".all.*/.00003-z*")), process)
        for worker in (victims := busy(cluster, "_Worker")):
            worker.kill()
        said = ending(process)
    assert "Wrote 30,000 rows" in said
    assert "In 1 file: Text was read from 'body'" in said
    assert victims
    sources = sorted(folder.rglob("*.*"))
    parts = sorted(output.iterdir())
    for source, part in zip(sources, parts, strict=True):
        tiercnn("predict", marked_up_model, source, "-o", tmp_path / "one.parquet", *flags)
        assert pq.read_table(part).equals(pq.read_table(tmp_path / "one.parquet"))
    tables = [pq.read_table(part) for part in parts]
    assert [int(x) for table in tables for x in table["id"].to_pylist()] == list(range(30_000))
    assert tables[0].schema == tables[1].schema  # though the second has no row


def test_vectors_equal_local_ones(cluster, marked_up_model, folder, tmp_path):
    (folder / "day=2/z.csv").unlink()
    with started(cluster, "embed", marked_up_model, folder, "-o", tmp_path / "v.npy") as process:
        ending(process)
    texts = fruit(101, seed=3)[0]
    expected = load(marked_up_model).embed([*texts[:7], None, *texts[8:]])
    parts = sorted((tmp_path / "v.npy").iterdir())
    assert_array_equal(np.concatenate([np.load(part) for part in parts]), expected)


def test_a_damaged_file_is_named_and_nothing_is_left(cluster, marked_up_model, folder, tmp_path):
    (folder / "b.parquet").write_bytes((folder / "a.parquet").read_bytes()[:-20])
    with started(cluster, "predict", marked_up_model, folder, "-o", tmp_path / "x.csv") as process:
        assert "b.parquet" in ending(process, status=2).partition("Error")[2]
    assert [path.name for path in tmp_path.iterdir()] == ["texts"]


def test_filtering_equals_the_local_job_though_a_worker_dies(cluster, tiercnn, folder, tmp_path):
    (folder / "b.parquet").write_bytes((folder / "a.parquet").read_bytes()[:-20])
    job = ["filter", FIXTURES / "v1-regression.tiercnn", folder, "--min-score", 2.5, "-o"]
    with started(cluster, *job, tmp_path / "there") as process:
        wait_for(lambda: list(tmp_path.glob("there/day=2/.z.csv.*")), process)
        for worker in (victims := busy(cluster, "_Worker")):
            worker.kill()
        assert "gave no output: 'b.parquet'" in ending(process, status=2)
    assert victims
    tiercnn(*job, tmp_path / "here", "--threads", 1, status=2)
    here, there = (
        {x.relative_to(root): x.read_bytes() for x in root.rglob("*.*") if x.suffix}
        for root in (tmp_path / "here", tmp_path / "there")
    )
    assert here == there
    assert len(here) == 3


def test_mistakes_are_found_before_any_cluster_starts(
    tiercnn, training, marked_up_model, folder, monkeypatch
):
    monkeypatch.setattr("ray.init", lambda *arguments, **options: pytest.fail("it started"))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    predict, local = ["predict", marked_up_model], ["--ray", "local"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for arguments, cause in [
            (training, "needs --ray"),
            ([*training[:-2], *local], "--workers 2"),
            ([*training, *local, "--cv", 2], "--cv"),
            ([*training, *local, "--device", "torch-cpu"], "--device"),
            ([*training, "--ray", "ray://head:10001"], "HOST:PORT"),
            ([*training, "--ray", f"127.0.0.1:{closed.getsockname()[1]}"], "Cannot reach"),
            ([*predict, folder, *local], "-o"),
            ([*predict, "-o", "out.csv", *local], "not a file or folder"),
            ([*predict, folder, "-o", "fruit.csv", *local], "exists already"),
            ([*predict, folder, "-o", folder / "out.csv", *local], "among the input"),
            ([*predict, folder, "-o", "out.csv", "--text", "body", *local], "body"),
        ]:
            assert cause in tiercnn(*arguments, status=2).err


def test_a_checkpoint_that_cannot_be_written_leaves_no_worker_waiting(monkeypatch):
    def full(*arguments):
        raise TiercnnError("No space left.")

    reported, news = [], queue.SimpleQueue()
    monkeypatch.setattr(ray_training, "write_checkpoint", full)
    monkeypatch.setattr("ray.train.report", lambda _, saved, **name: reported.append(saved))
    for last in (False, True):
        ray_training._Worker(WorkerGroup(), news).save(State({}, {}), last)
    assert reported == [None, None]
    assert [news.get()[0] for _ in range(news.qsize())] == ["warning", "error"]


def test_every_shard_is_found_once(tmp_path):
    for name in ["in/a", "in/_day=1/b", "in/_temporary/0/a", "in/.a.crc", "in/_SUCCESS", "far/c"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link, target in {"in/linked": "far", "in/twice": "far", "far/up": "in"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert [path.name for path in shards(str(tmp_path / "in"))] == ["b", "a", "c"]


def test_workers_are_sized_to_fit_on_the_machines():
    assert _sized([16, 16, 0], 2, None) == Workers(2, 16)
    assert _sized([6, 6], 3, None) == Workers(3, 3)
    assert _sized([2], 8, None) == Workers(8, 1)
    assert _sized([16, 7], None, 4) == Workers(5, 4)
