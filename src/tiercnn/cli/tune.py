"""`tiercnn tune`."""

import math
import time
from dataclasses import replace
from typing import Annotated

import typer

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import Labelled, Threads, check_output, reads_labels
from tiercnn.errors import TiercnnError, counted, needs_extra
from tiercnn.readers import ReadOptions, read_labelled
from tiercnn.reports.notices import printable
from tiercnn.scratch import scratch_file
from tiercnn.storage.output_file import replacing


@reads_labels
@flags.has_settings("recipe", "variant", "sentence_tier", "epochs", "teacher")
def tune(
    *,
    data: Labelled,
    output: flags.ModelOutput,
    minutes: Annotated[float, typer.Option(metavar="M", help="How long to search.")] = 10,
    valid: flags.Valid = None,
    threads: Threads = None,
    chosen: flags.Chosen,
    reading: ReadOptions,
) -> None:
    """Search for better settings. Saves the best model, and its settings as MODEL.toml."""
    began = time.monotonic()
    if not 0 < minutes < math.inf:
        raise TiercnnError(f"--minutes must be a number above 0, not {minutes:g}.")
    inputs = [*data, valid, *chosen.files]
    check_output(output, inputs)
    check_output(settings_path := output.with_name(output.name + ".toml"), inputs)

    with needs_extra("tune"):
        import tomli_w

    from tiercnn.settings.resolve import requested_settings
    from tiercnn.teachers.choice import reason_for_none
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.from_files import examples_of, expects_scores
    from tiercnn.training.workflows.run import Run
    from tiercnn.training.workflows.tuning import Search, verdict

    fixed, settings = chosen.settings, requested_settings(chosen.settings)
    with scratch_file() as file:
        found = read_labelled(
            data, reading, None, TextSpool(file), None, expects_scores(settings.task)
        )
        run = Run(threads, layout=found.layout.to_json())
        examples, validation = examples_of(found, valid, reading, settings.task, None)
        size = len(examples.labels), len(examples.label_set())
        if settings.teacher == "auto" and not reason_for_none(settings, *size, has_pool=False):
            # A teacher would take most of the time, so it joins only if it is named.
            fixed, settings = fixed | {"teacher": "none"}, replace(settings, teacher="none")
        search = Search(examples, validation, settings, run)
        first = saved = None
        try:
            # Each is saved at once, so that stopping the search loses nothing.
            for best in search.improvements(began + 60 * minutes, fixed):
                with replacing(settings_path) as settings_file:
                    tomli_w.dump(fixed | best.changes, settings_file)
                    best.model.save(output)
                first, saved = first or best, best
        finally:
            if first and saved:
                flags.print_summary(saved.model, output, began)
                print(verdict(first, saved))
                if search.failed:
                    print(f"{counted(len(search.failed), 'trial')} failed: see the warnings.")
                print(printable(f"`tiercnn train` repeats it with --config {settings_path}"))
