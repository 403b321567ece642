"""Step 4: run the epochs, here or on a cluster, and finish the weights."""

from dataclasses import dataclass, replace

from tiercnn.errors import announce, counted
from tiercnn.network.model import WORDS, Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.interface import Ops
from tiercnn.ops.threads import thread_count
from tiercnn.storage.tensor_file import checksum
from tiercnn.training.data.frozen_sentences import over_sentences
from tiercnn.training.finishing import output_layer
from tiercnn.training.finishing.second_tier import without_idle_second_tier
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.resolve import Resolved


@dataclass(frozen=True, kw_only=True)
class Fitted(Resolved):
    job: Job  # the tiers that were trained and kept, with their own view of the data
    network: Network  # those tiers, on the CPU
    state: State  # its `parameters` are saved, and its `best` are from before the final pass


def fit(resolved: Resolved) -> Fitted:
    settings, start, threads = resolved.settings, resolved.start, thread_count(resolved.run.threads)
    device = ops_for(settings.device, threads)
    job = _job(resolved, device)
    state = _trained(resolved, job, device)

    if not job.data.passes_after(state.best_epoch, len(state.history)):
        job = replace(job, data=replace(job.data, final_rows=job.data.final_rows[:0]))
    if not job.data.validation:
        resolved.teacher.settle(state.parameters, job.initial_state(start.parameters).parameters)
    if resolved.requested.tiers == "auto" and settings.tiers == 2:
        job, state = without_idle_second_tier(job, state, device)
    network = Network(CpuOps(threads), job.architecture)
    if settings.classifier == "liblinear":
        output_layer.fit_svm(network, state, job.data)
    output_layer.penalise_absent_labels(network, state, job.data)
    return resolved.then(Fitted, job=job, network=network, state=state)


def _job(resolved: Resolved, device: Ops) -> Job:
    """Above a frozen first tier, the sentences' vectors take the place of the words'."""
    settings, data, work = resolved.settings, resolved.data, resolved.run.work
    frozen, trained = resolved.architecture.split(0 if settings.sentence_training == "joint" else 1)
    if frozen.tiers:
        tuned, folder = settings.sentence_training == "vectors", work.path if work else None
        network = Network(device, frozen)
        data = over_sentences(data, network, resolved.start.parameters, tuned, folder)
    return Job(trained, data, settings)


def _trained(resolved: Resolved, job: Job, device: Ops) -> State:
    run, lessons, first = resolved.run, resolved.lessons, resolved.start.parameters
    state = job.initial_state(first)
    if run.work:
        more = {
            "starting weights": checksum({}, first | {WORDS: resolved.data.initial_vectors}),
            "teacher's answers": checksum({}, {"": lessons.probabilities}) if lessons else "",
        }
        state = run.work.begin(resolved.fingerprint | more, state)
    rehearsed = len(lessons.texts) if lessons and not lessons.record else 0
    rows, held = int((~resolved.held).sum()) - rehearsed, job.data.validation
    outputs = counted(len(resolved.labels), "label") if job.data.task.has_labels else "scores"
    announce(
        f"Training {counted(job.settings.tiers, 'tier')} on {counted(rows, 'row')} with "
        f"{outputs} for {counted(job.settings.epochs, 'epoch')}; "
        f"{counted(len(held.rows) if held else 0, 'row')} for validation."
    )
    if run.cluster:
        state = run.cluster.train(job, state, run)
    else:
        Trainer(job, device).run(state, run.work, run.on_step, run.on_epoch)
    state.optimizer.clear()
    return state


def ops_for(device: str, threads: int) -> Ops:
    if device == "cpu":
        return CpuOps(threads)
    from tiercnn.ops.pytorch import TorchOps

    return TorchOps(device.removeprefix("torch-"))
