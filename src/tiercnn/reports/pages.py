"""HTML pages that need no other file, no script and no network. Every value is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from tiercnn.errors import spelled
from tiercnn.reports.answers import amount, signed
from tiercnn.reports.comparison import change, place_of, verdict
from tiercnn.reports.evaluation_tables import target_line
from tiercnn.reports.notices import printable, printable_lines
from tiercnn.reports.terminal import place_line
from tiercnn.storage.output_file import replacing
from tiercnn.tasks.metrics import METRIC_NAMES, figure

LONGEST_EXPLAINED = 20_000  # characters of a text on a report


def _clipped(label: object, most: int) -> str:
    name = printable(label)
    return name if len(name) <= most else name[: most - 1] + "…"


def _place(place: dict[str, Any]) -> str:
    """Without the file's folder: a page is for sharing."""
    return place_line({k: Path(str(v)).name if k == "file" else v for k, v in place.items()})


def write_page(path: Path, template: str, **values: Any) -> None:
    with replacing(path) as file:
        file.write(rendered(template, **values).encode(errors="backslashreplace"))


def rendered(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tiercnn.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "metric_names": METRIC_NAMES,
        "figure": figure,
        "change": change,
        "verdict": verdict,
        "target_line": target_line,
        "spelled": spelled,
    }
    environment.filters |= {
        "name": printable,
        "place": _place,
        "place_of": place_of,
        "lines": printable_lines,
        "clipped": _clipped,
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "amount": amount,
        "signed": signed,
        "grouped": "{:,}".format,
    }
    return environment.get_template(template).render(values)
