"""Texts without labels: any file that `predict` reads, or a WordNet folder."""

from collections.abc import Iterator
from pathlib import Path

from tiercnn.readers.layout import Layout
from tiercnn.readers.options import ReadOptions
from tiercnn.readers.records import open_records

_WORDNET_PARTS = "noun", "verb", "adj", "adv"


def raw_texts(source: str, options: ReadOptions, remembered: Layout | None = None) -> Iterator[str]:
    files = wordnet_files(source)
    if not files:
        with open_records(source, options, remembered) as records:
            yield from (record.text for record in records)
    for path in files:
        with open_records(path, ReadOptions(format="lines")) as records:
            # A synset's line starts with its offset, and the licence's lines with spaces.
            synsets = (record.text for record in records if record.text[:8].isdigit())
            yield from (line.partition("|")[2].strip() for line in synsets)


def wordnet_files(source: str) -> list[Path]:
    names = [f"data.{part}{packing}" for part in _WORDNET_PARTS for packing in ("", ".gz")]
    return [path for name in names if (path := Path(source, name)).is_file()]
