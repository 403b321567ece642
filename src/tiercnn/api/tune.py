"""Searching for better settings."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Unpack

from tiercnn.api.options import Data, Options, checked_output, split_options
from tiercnn.api.rows import Reader
from tiercnn.api.training_inputs import Valid, training_inputs
from tiercnn.errors import TiercnnError, needs_extra
from tiercnn.inference.model import Model
from tiercnn.readers.sources.shards import Location
from tiercnn.settings.resolve import requested_settings
from tiercnn.storage.output_file import replacing
from tiercnn.teachers.choice import reason_for_none
from tiercnn.training.inputs import Run


@dataclass(frozen=True)
class Tuned:
    model: Model
    settings: dict[str, Any]  # as `config`, they make `train` repeat it
    trial: int  # from 1
    verdict: str  # what the search gained, in words
    failed: list[int]  # trials

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}


def tune(
    texts: Data,
    labels: Any = None,
    *,
    output: Location | None = None,
    minutes: float = 10,
    valid: Valid | None = None,
    threads: int | None = None,
    on_best: Callable[[Tuned], object] | None = None,
    **options: Unpack[Options],
) -> Tuned:
    """Search for `minutes`, and return the best model with its settings.

    `texts`, `labels`, `valid`, `threads` and `options` are as for `train`, and the settings among
    those stay fixed. Each model that is the best so far is saved at once as `output`, with its
    settings in a .toml file beside it, and is given to `on_best`. So stopping loses nothing.
    """
    if not 0 < (minutes := float(minutes)) < math.inf:
        raise TiercnnError(f"--minutes must be a number above 0, not {minutes:g}.")
    (reading, fixed, named), deadline = split_options(options), time.monotonic() + 60 * minutes
    outputs = (output, f"{output}.toml") if output else ()
    paths = [checked_output(each, [texts, valid, *named]) for each in outputs]
    with needs_extra("tune"):
        import tomli_w
    from tiercnn.training.search import Search, verdict

    settings, first = requested_settings(fixed), None
    # A teacher would take most of the time, so it joins only if it is named.
    used = replace(settings, teacher="none") if settings.teacher == "auto" else settings
    with Reader(reading) as reader:
        inputs = training_inputs(reader, texts, labels, {"valid": valid}, used, Run(threads))
        size = len(inputs.examples.labels), len(inputs.examples.label_set())
        if settings.teacher == "auto" and not reason_for_none(settings, *size, has_pool=False):
            fixed, settings = fixed | {"teacher": "none"}, used
        search = Search(replace(inputs, requested=settings))
        for best in search.improvements(deadline, fixed):
            if paths:
                with replacing(paths[1]) as file:
                    tomli_w.dump(fixed | best.changes, file)
                    best.model.save(paths[0])
            said = verdict(first := first or best, best)
            model = Model(best.model, threads)
            tuned = Tuned(model, fixed | best.changes, best.trial, said, search.failed)
            if on_best:
                on_best(tuned)
    return tuned
