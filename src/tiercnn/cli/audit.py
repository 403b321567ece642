"""`tiercnn audit`."""

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import (
    Keep,
    Labelled,
    Overwrite,
    RecordOutput,
    Threads,
    check_output,
    reads_labels,
)
from tiercnn.errors import counted
from tiercnn.readers import Origins, ReadOptions, read_labelled
from tiercnn.reports.notices import printable, progress_bar
from tiercnn.scratch import scratch_file
from tiercnn.storage.overwriting import Guard
from tiercnn.writers.record_files import SUFFIXES, check_kept, check_suffix

_SUSPECT = 0.05  # the probability below which the summary counts a row


@reads_labels
@flags.has_settings("class_weight")
def audit(
    *,
    data: Labelled,
    output: RecordOutput,
    keep: Keep = None,
    overwrite: Overwrite = False,
    chosen: flags.Chosen,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """List the rows by how likely their label is wrong."""
    check_suffix(output, SUFFIXES)
    check_output(output, [*data, *chosen.files], guard := Guard(overwrite))

    from tiercnn.settings.resolve import requested_settings
    from tiercnn.tasks.targets import listed
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.examples import Examples
    from tiercnn.training.data.from_files import expects_scores, task_of
    from tiercnn.training.workflows.audit import audit
    from tiercnn.training.workflows.data_check import duplicates
    from tiercnn.training.workflows.run import Run
    from tiercnn.writers.audit_file import own_columns, write_audit

    settings, origins = requested_settings(chosen.settings), Origins(keep or ())
    with scratch_file() as file:
        texts, scores = TextSpool(file), expects_scores(settings.task)
        found = read_labelled(data, reading, None, texts, scores=scores, origins=origins)
        check_kept(origins.kept, own_columns(origins))
        guard.check(output, [*own_columns(origins), *origins.kept])
        column = found.spelled_as([], soft=True)
        examples = Examples.of(texts, column, task_of(found, settings.task))
        with progress_bar("Training") as on_step:
            verdicts = audit(examples, settings, Run(threads, on_step=on_step))
        conflicts = duplicates(examples)[1]
        write_audit(output, texts, examples.labels, verdicts, conflicts, origins, guard)
    suspects = sum(
        probability < _SUSPECT and {*listed(label)} != {*listed(suggested)}
        for label, probability, suggested in zip(examples.labels, *verdicts, strict=True)
    )
    print(printable(f"Wrote {counted(len(texts), 'row')} to {output}, the most suspect first."))
    print(f"The label has a probability under {_SUSPECT:.0%} in {counted(suspects, 'row')}.")
    if conflicts:
        print(f"Copies of {counted(len(conflicts), 'text')} disagree: see 'other_labels'.")
