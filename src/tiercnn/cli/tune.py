"""`tiercnn tune`."""

import math
import tempfile
import time
from typing import Annotated

import typer

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import Labelled, Threads, check_output, reads_data
from tiercnn.errors import TiercnnError, needs_extra
from tiercnn.output_file import replacing
from tiercnn.readers import ReadOptions, read_labelled
from tiercnn.reports.notices import printable


@reads_data
def tune(
    *,
    data: Labelled,
    output: flags.ModelOutput,
    minutes: Annotated[float, typer.Option(metavar="M", help="How long to search.")] = 10,
    valid: flags.Valid = None,
    threads: Threads = None,
    tiers: flags.Tiers = None,
    vectors: flags.Vectors = None,
    language: flags.Language = None,
    class_weight: flags.ClassWeight = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    config: flags.Config = None,
    reading: ReadOptions,
) -> None:
    """Search for better settings. Saves the best model, and its settings as MODEL.toml."""
    began = time.monotonic()
    if not 0 < minutes < math.inf:
        raise TiercnnError(f"--minutes must be a number above 0, not {minutes:g}.")
    chosen = flags.chosen_settings(
        config,
        tiers=tiers,
        vectors=vectors,
        language=language,
        class_weight=class_weight,
        seed=seed,
        device=device,
    )
    inputs = [*data, valid, *flags.files_named(config, chosen)]
    check_output(output, inputs)
    check_output(settings_path := output.with_name(output.name + ".toml"), inputs)

    with needs_extra("tune"):
        import tomli_w

    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.chosen_settings import settings_for
    from tiercnn.training.from_files import examples_of
    from tiercnn.training.pipeline import Run
    from tiercnn.training.tuning import Search

    settings = settings_for(chosen)
    with tempfile.TemporaryFile() as file:
        found = read_labelled(data, reading, None, TextSpool(file))
        run = Run(threads, layout=found.layout.to_json())
        search = Search(*examples_of(found, valid, reading, None), settings, run)
        saved = None
        try:
            # Each is saved at once, so that stopping the search loses nothing.
            for best in search.improvements(began + 60 * minutes, fixed=chosen):
                with replacing(settings_path) as settings_file:
                    tomli_w.dump(chosen | best.changes, settings_file)
                    best.model.save(output)
                saved = best
        finally:
            if saved:
                flags.print_summary(saved.model, output, began)
                repeat = f"`tiercnn train` repeats it with --config {settings_path}"
                print(printable(f"That is trial {saved.trial}. {repeat}"))
