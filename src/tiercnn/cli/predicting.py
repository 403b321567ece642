"""The commands that run a model over texts."""

import gc
import io
import os
import platform
import sys
from pathlib import Path
from typing import Any, Literal

import tiercnn
from tiercnn.api import Files
from tiercnn.cli import flags
from tiercnn.cli.flags import KEEP, MODEL, READ, argument, count, option, output, share, takes
from tiercnn.errors import TiercnnError, announce


@takes(
    "predict reviews.tiercnn new.csv -o labelled.csv",
    model=MODEL,
    source=argument(Files, "DATA", "Files, folders or patterns (default: standard input).", None),
    output=flags.TABLE_OUTPUT._replace(default=None),
    top_k=count("K", "List the K likeliest labels.", default=1),
    min_probability=share("P", "Give no label if its probability is below P.", 0.0),
    threshold=flags.THRESHOLD,
    probability_of=option(list[str], "LABEL", "Add this label's probability. Repeatable."),
    min_familiarity=flags.MIN_FAMILIARITY,
    keep=KEEP,
    overwrite=flags.OVERWRITE,
    **flags.PLACE | READ,
)
def predict(model: Any, source: Any = "-", **options: Any) -> None:
    """Label or score texts: one result for each input record, in order."""
    gc.set_threshold(500_000)  # collecting during the imports would add 0.06 s
    from tiercnn.writers.record_files import json_line

    if source in ("-", ["-"]) and sys.stdin.isatty() and options.keys().isdisjoint([*READ, "ray"]):
        keys = "Ctrl-Z and Enter" if platform.system() == "Windows" else "Ctrl-D"
        announce(f"Type one text a line, and end with {keys}.")
        options["format"] = "lines"
    table = None
    if "output" not in options and sys.stdout.isatty():
        from tiercnn.reports.answers import PredictionTable

        table = PredictionTable(model := tiercnn.load(model), options["top_k"])

    def printed(answers: list[Any]) -> None:
        for text, record, kept in answers:
            table.add(text, record, kept) if table else print(json_line(kept | record))
        sys.stdout.flush()

    tiercnn.predict(model, source, options.pop("output", printed), **options)


@takes(
    "embed reviews.tiercnn reviews.csv -o vectors.parquet --keep id",
    model=MODEL,
    source=argument(str, "DATA", "Texts; - is standard input."),
    output=output("FILE", "A .npy or .parquet file."),
    level=option(
        Literal["document", "sentence"],
        None,
        "Whether each text or each sentence gets a vector.",
        default="document",
    ),
    keep=KEEP,
    normalize=flags.switch("Scale to length 1.", "--normalize"),
    overwrite=flags.OVERWRITE,
    **flags.PLACE | READ,
)
def embed(**options: Any) -> None:
    """Write a vector for each text, or for each sentence."""
    tiercnn.embed(**options)


@takes(
    "filter quality.tiercnn shards/ -o kept/ --min-score 2.5",
    model=MODEL,
    inputs=flags.SOURCES,
    output=output("OUT", "A folder; or a file, for one input."),
    only=option(list[str], "LABEL", "Keep records that get this label. Repeatable."),
    min_probability=share("P", "Keep the records where a label of --only reaches P."),
    threshold=flags.THRESHOLD,
    min_score=option(float, "S", "Keep records that score at least S."),
    min_familiarity=flags.MIN_FAMILIARITY,
    resume=flags.switch("Skip the finished files.", "--resume"),
    overwrite=flags.OVERWRITE,
    **flags.PLACE | READ,
)
def filter(output: Path, **options: Any) -> None:
    """Keep the records whose label or score passes, in the format that they came in."""
    from tiercnn.reports import terminal

    try:
        terminal.print_filtering(tiercnn.filter_corpus(output=output, **options).to_dict(), output)
    except TiercnnError as error:
        if others := getattr(error, "filtered", None):
            terminal.print_filtering(others.to_dict(), output)
        raise


@takes(
    'explain reviews.tiercnn "Arrived late. Still, I love it."',
    model=MODEL,
    words=argument(str, "TEXT", "One text; - is standard input.", None),
    data=option(Files, "DATA", "Explain each text of a file. Repeatable.", "--data"),
    keep=KEEP,
    label=option(str, "NAME", "The label (default: the likeliest).", "--label"),
    as_json=flags.switch("Print JSON: an object a text.", "--json"),
    html=option(Path, "FILE", "Also write the explanation as a web page."),
    **flags.without(READ, "label", "label_separator"),
)
def explain(as_json: bool, words: str | None = None, data: Any = None, **options: Any) -> None:
    """Show how much each sentence and word adds to a label's score."""
    from tiercnn.reports import terminal
    from tiercnn.reports.answers import print_explanation
    from tiercnn.writers.record_files import json_line

    def show(explanation: Any) -> None:
        if data and (as_json or not sys.stdout.isatty()):
            print(json_line(explanation.to_dict()))
        else:
            terminal.print_json(explanation) if as_json else print_explanation(explanation)

    if (words is None) == (not data):
        raise TiercnnError("Give either one TEXT or --data FILE.")
    if "keep" in options and not data:
        raise TiercnnError("--keep copies a column of --data. Give that too, or leave it out.")
    if words and Path(words).suffix and os.path.isfile(words):  # noqa: PTH113 (any length)
        raise TiercnnError(f"{words} is a file. To explain its texts, give it as --data {words}.")
    texts = data or (_standard_input() if words == "-" else words,)
    tiercnn.explain(texts=texts, on_each=show, **options)


def _standard_input() -> str:
    """No more than shows that it is over the limit."""
    from tiercnn.api.explain import MOST_CHARACTERS

    stream = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", newline="")
    try:
        return stream.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise TiercnnError("Standard input is not UTF-8. Convert it first.") from error
    finally:
        stream.detach()


@takes(
    "suggest reviews.tiercnn new.csv -n 100 -o to-label.csv",
    model=MODEL,
    texts=flags.SOURCES,
    n=count("N", "How many to choose.", "-n", default=100),
    find=option(str, "LABEL", "Choose texts that are likely to have this label."),
    output=output("FILE", "An .xlsx, .csv, .tsv, .jsonl or .parquet file."),
    exclude=option(Files, "LABELLED", "Leave out the labelled texts of this file. Repeatable."),
    overwrite=flags.OVERWRITE,
    threads=flags.THREADS,
    **READ,
)
def suggest(**options: Any) -> None:
    """Choose the unlabelled texts that are most worth labelling."""
    tiercnn.suggest(**options)


@takes(
    "serve reviews.tiercnn --port 8000",
    model=MODEL,
    host=option(str, "ADDRESS", "Where to listen.", default="127.0.0.1"),
    port=option(int, "N", "0 takes any free one.", default=8000, min=0, max=65535),
    threshold=flags.THRESHOLD,
    threads=flags.THREADS,
)
def serve(**options: Any) -> None:
    """Answer over HTTP, with a page to try a text."""
    tiercnn.serve(**options)
