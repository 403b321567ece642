"""Training word vectors, and looking into them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from tiercnn.api.options import Reading, Source, checked_output, file_names, read_options
from tiercnn.errors import TiercnnError, announce, check_count
from tiercnn.ops.threads import thread_count
from tiercnn.readers import raw_texts
from tiercnn.readers.sources.shards import Location
from tiercnn.vectors.neighbors import Query, nearest, open_spaces
from tiercnn.vectors.word2vec import train_word_vectors
from tiercnn.writers.record_files import check_suffix

Lists = dict[str, dict[str, list[dict[str, Any]]]]  # query -> heading -> each word and cosine


def train_vectors(
    source: Source,
    output: Location,
    *,
    method: Literal["cbow", "skip-gram"] = "cbow",
    dimensions: int = 300,
    window: int = 5,
    min_count: int = 5,
    epochs: int = 5,
    lowercase: bool = True,
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Path:
    """Train word2vec vectors on the raw text of `source`, and return the path of `output`.

    `method`, `dimensions`, `window`, `min_count`, `epochs`, `lowercase` and `seed` are described in
    docs/settings.md. Only one of `threads` repeats a result. `reading` says how the files are read.
    """
    files, options = file_names(source), read_options(**reading)
    check_suffix(Path(output), (".bin", ".vec", ".txt"))
    path = checked_output(output, [files])
    if method not in ("cbow", "skip-gram"):
        raise TiercnnError(f"--method must be 'cbow' or 'skip-gram', not {method!r}.")
    gensims = {"vector_size": dimensions, "window": window, "min_count": min_count, "seed": seed}
    gensims |= {"sg": method == "skip-gram", "epochs": epochs, "workers": thread_count(threads)}
    train_word_vectors(
        (x for name in files for x in raw_texts(name, options)), path, lowercase, gensims
    )
    announce(f"Saved {output}.")
    return path


def neighbors(source: Location, words: Sequence[str], top_k: int = 5) -> Lists:
    """Return the `top_k` nearest words to each of `words`, in the vectors or model `source`."""
    words = [words] if isinstance(words, str) else words
    return _answers(source, {word: [(word, 1)] for word in words}, top_k)


def analogy(source: Location, a: str, b: str, c: str, top_k: int = 5) -> Lists:
    """Return the `top_k` words of `source` that are most nearly to `c` as `b` is to `a`."""
    return _answers(source, {f"{a} : {b} as {c}": [(a, -1), (b, 1), (c, 1)]}, top_k)


def _answers(source: Location, queries: dict[str, Query], count: int) -> Lists:
    check_count("--top-k", count)
    lists: Lists = {name: {} for name in queries}
    for heading, space in open_spaces(os.fspath(source)).items():
        for name, found in zip(queries, nearest(space, list(queries.values()), count), strict=True):
            lists[name][heading] = [{"word": word, "cosine": cosine} for word, cosine in found]
    return lists
