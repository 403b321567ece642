"""A folder per class, each holding one text file a document."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from tiercnn.errors import counted, listing, warn
from tiercnn.readers.sources.shards import NOT_DOCUMENTS, files_within
from tiercnn.readers.sources.text import guess_encoding, is_utf8, whole_text
from tiercnn.readers.table import Table

_WIDE = re.compile(rb"\0|\A(\xff\xfe|\xfe\xff)")  # UTF-16 or UTF-32


def read_folders(table: Table, needs_labels: bool) -> None:
    name, paths, others = table.name, dict[str, list[str]](), []  # a document's path -> its steps
    for path in files_within([Path(name)], set(), hidden="__"):
        # File names need not be UTF-8, but labels must be.
        steps = [x.encode("utf-8", "replace").decode() for x in path.relative_to(name).parts]
        if path.suffix.lower() in NOT_DOCUMENTS or not path.is_file() or len(steps) <= needs_labels:
            others.append("/".join(steps))
        else:
            paths[str(path)] = steps
    if needs_labels and not (classes := sorted({steps[0] for steps in paths.values()})):
        raise table.error("it has no class folders of text files. Give such a folder, or a file.")
    inner = Counter(x for _, x in {(steps[0], steps[1]) for steps in paths.values() if steps[2:]})
    if needs_labels and len(shared := sorted(x for x in inner if inner[x] == len(classes) > 1)) > 1:
        fault = f"its folders each hold {listing(shared)}, which look like the classes."
        raise table.error(f"{fault} Give one of them, such as {Path(name, classes[-1])}.")
    if others:
        skipped = counted(len(others), "stray or non-text file")
        warn(f"{name}: skipped {skipped}: {listing(others, 3)}.")

    @cache
    def shared_guess() -> str:  # one short document is too little to tell an encoding from
        starts = (whole_text(path, "latin-1").encode("latin-1") for path in paths)
        odd = [start for start in starts if not (is_utf8(start) or _WIDE.search(start))]
        return guess_encoding(f"{name}: the text of {counted(len(odd), 'file')}", b"\n".join(odd))

    def guess(file: str, sample: bytes) -> str:
        return guess_encoding(file, sample) if _WIDE.search(sample) else shared_guess()

    def cells(path: str, steps: list[str]) -> dict[str, str | None]:
        text = whole_text(path, table.layout.encoding, guess).strip()
        return {"path": "/".join(steps), "label": steps[0] if steps[1:] else None, "text": text}

    table.columns = ["path", "label", "text"]
    table.rows = enumerate(map(cells, paths, paths.values()), 1)
