"""`tiercnn vectors train|neighbors|analogy`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tiercnn.cli.options import AsJson, RawText, Threads, check_output, reads_data
from tiercnn.errors import announce
from tiercnn.readers import ReadOptions, raw_texts
from tiercnn.writers.record_files import check_suffix

Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A vector file, a model, or a hub model id.")
]
TopK = Annotated[int, typer.Option(metavar="K", min=1, help="How many words to list.")]
Method = Literal["cbow", "skip-gram"]


def _count(help: str) -> Any:
    return typer.Option(metavar="N", min=1, help=help)


@reads_data
def train(
    *,
    sources: RawText,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="word2vec: .bin, .vec or .txt.")
    ],
    method: Annotated[Method, typer.Option(help="Both use hierarchical softmax.")] = "cbow",
    dimensions: Annotated[int, _count("Numbers in a vector.")] = 300,
    window: Annotated[int, _count("Words of context on each side.")] = 5,
    min_count: Annotated[int, _count("Leave out words rarer than this.")] = 5,
    epochs: Annotated[int, _count("Passes over the text.")] = 5,
    lowercase: Annotated[bool, typer.Option(help="As the setting of that name.")] = True,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1)] = 0,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Train word vectors on raw text, for --vectors."""
    check_suffix(output, (".bin", ".vec", ".txt"))
    check_output(output, sources)

    from tiercnn.ops.threads import thread_count
    from tiercnn.vectors.word2vec import train_word_vectors

    options = {"vector_size": dimensions, "window": window, "min_count": min_count, "seed": seed}
    options |= {"sg": method == "skip-gram", "epochs": epochs, "workers": thread_count(threads)}
    texts = (text for source in sources for text in raw_texts(source, reading))
    train_word_vectors(texts, output, lowercase, options)
    announce(f"Saved {output}.")


def neighbors(
    source: Source,
    words: Annotated[list[str], typer.Argument(metavar="WORD")],
    top_k: TopK = 5,
    as_json: AsJson = False,
) -> None:
    """List each word's nearest words; for a model, before and after training."""
    _answer(source, {word: [(word, 1)] for word in words}, top_k, as_json)


def analogy(
    source: Source, a: str, b: str, c: str, top_k: TopK = 5, as_json: AsJson = False
) -> None:
    """A is to B as C is to what?"""
    _answer(source, {f"{a} : {b} as {c}": [(a, -1), (b, 1), (c, 1)]}, top_k, as_json)


def _answer(source: str, queries: dict[str, Any], count: int, as_json: bool) -> None:
    from tiercnn.reports.terminal import print_json, print_neighbors
    from tiercnn.vectors.neighbors import nearest, open_spaces

    report: dict[str, dict[str, Any]] = {name: {} for name in queries}
    for heading, space in open_spaces(source).items():
        for name, found in zip(queries, nearest(space, list(queries.values()), count), strict=True):
            report[name][heading] = [{"word": word, "cosine": cosine} for word, cosine in found]
    (print_json if as_json else print_neighbors)(report)
