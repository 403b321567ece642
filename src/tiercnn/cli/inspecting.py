"""The commands that look into a model, a file of data, or word vectors."""

from pathlib import Path
from typing import Any, Literal

import tiercnn
from tiercnn.api import Files
from tiercnn.cli import flags
from tiercnn.cli.flags import AS_JSON, KEEP, MODEL, argument, count, option, output, share, takes

_SOURCE = argument(str, "SOURCE", "A vector file, a model, or a hub model id.")
_LISTS = {"top_k": count("K", "How many words to list.", default=5), "as_json": AS_JSON}


@takes(
    "evaluate reviews.tiercnn test.csv",
    model=MODEL,
    texts=flags.LABELLED,
    against=option(str, "OLD_MODEL", "Compare with this model, row by row."),
    target_accuracy=share("A", "Find the --min-probability that gives this accuracy."),
    positive=option(str, "LABEL", "Find a --threshold for this label, by one of the next two."),
    target_precision=share("P", "How often that label must be right."),
    target_recall=share("R", "The share of its texts that must be found."),
    threshold=flags.THRESHOLD,
    as_json=AS_JSON,
    report=option(Path, "FILE.html", "Write a page to share."),
    keep=KEEP,
    threads=flags.THREADS,
    **flags.READ_LABELS,
)
def evaluate(as_json: bool, **options: Any) -> None:
    """Score a model on labelled texts."""
    from tiercnn.reports import terminal
    from tiercnn.reports.evaluation_tables import print_evaluation

    report = (result := tiercnn.evaluate(**options)).to_dict()
    terminal.print_json(report) if as_json else print_evaluation(report, result.task)


@takes(
    "estimate reviews.tiercnn new.csv --sample checked.csv",
    model=MODEL,
    texts=flags.SOURCES,
    sample=option(Files, "LABELLED", "A random sample of DATA, with true labels."),
    as_json=AS_JSON,
    threads=flags.THREADS,
    **flags.READ,
)
def estimate(as_json: bool, **options: Any) -> None:
    """Say how common each class is in a corpus."""
    from tiercnn.reports import terminal

    report = tiercnn.estimate(**options).to_dict()
    terminal.print_json(report) if as_json else terminal.print_estimate(report)


@takes(
    "check reviews.csv",
    source=flags.LABELLED,
    task=flags.SETTINGS["task"],
    keep=KEEP,
    as_json=AS_JSON,
    **flags.READ_LABELS,
)
def check(as_json: bool, **options: Any) -> None:
    """Show how a file is read, and what in it would hurt training."""
    from tiercnn.reports import terminal

    report = tiercnn.check(**options).to_dict()
    terminal.print_json(report) if as_json else terminal.print_data_check(report)


@takes("info reviews.tiercnn", model=MODEL, as_json=AS_JSON)
def info(model: str, as_json: bool) -> None:
    """Describe a model, or name the one that a Parquet file of vectors came from."""
    from tiercnn.reports import terminal

    (terminal.print_json if as_json else terminal.print_description)(tiercnn.info(model))


@takes(
    "export reviews.tiercnn -o reviews-onnx --format onnx",
    model=MODEL,
    output=output("OUT", "The file to write. For ONNX, a name with no extension is a folder."),
    format=option(
        Literal["small", "onnx", "int8"], None, "Default: onnx for a .onnx file, and else small."
    ),
    overwrite=flags.switch("Replace the files of an earlier ONNX folder.", "--overwrite"),
)
def export(**options: Any) -> None:
    """Write a model as a file of about 2 MB, or for onnxruntime."""
    tiercnn.export(**options)


@takes("compile")
def compile() -> None:
    """Compile now for every processor of this architecture, as when building a container image."""
    tiercnn.compile_kernels()


@takes(
    "vectors train articles.txt -o words.bin",
    source=flags.RAW_TEXT,
    output=output("FILE", "word2vec: .bin, .vec or .txt."),
    method=option(
        Literal["cbow", "skip-gram"], None, "Both use hierarchical softmax.", default="cbow"
    ),
    dimensions=count("N", "Numbers in a vector.", default=300),
    window=count("N", "Words of context on each side.", default=5),
    min_count=count("N", "Leave out words rarer than this.", default=5),
    epochs=count("N", "Passes over the text.", default=5),
    lowercase=option(bool, None, "Whether to lower-case the text.", default=True),
    seed=option(int, "N", "", default=0, min=0, max=2**32 - 1),
    threads=flags.THREADS,
    **flags.READ,
)
def train_vectors(**options: Any) -> None:
    """Train word vectors on raw text, for --vectors."""
    tiercnn.train_vectors(**options)


@takes(
    "vectors neighbors reviews.tiercnn good bad",
    source=_SOURCE,
    words=argument(list[str], "WORD"),
    **_LISTS,
)
def neighbors(as_json: bool, **options: Any) -> None:
    """List each word's nearest words; for a model, before and after training."""
    from tiercnn.reports import terminal

    (terminal.print_json if as_json else terminal.print_neighbors)(tiercnn.neighbors(**options))


@takes(
    "vectors analogy words.bin big bigger slow",
    source=_SOURCE,
    **dict.fromkeys("abc", argument(str, None)),
    **_LISTS,
)
def analogy(as_json: bool, **options: Any) -> None:
    """A is to B as C is to what?"""
    from tiercnn.reports import terminal

    (terminal.print_json if as_json else terminal.print_neighbors)(tiercnn.analogy(**options))
