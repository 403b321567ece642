"""A folder per class, each holding one text file a document."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers.sources.shards import NOT_DOCUMENTS, files_within
from tiercnn.readers.sources.text import guess_encoding, is_utf8, whole_text
from tiercnn.readers.table import Table


def read_folders(table: Table) -> None:
    name, paths, others = table.name, dict[Path, list[str]](), list[str]()
    needs_labels = bool(table.layout.label_column)
    for path in files_within([Path(name)], set(), hidden="__"):
        # File names need not be UTF-8, but labels must be.
        steps = [x.encode("utf-8", "replace").decode() for x in path.relative_to(name).parts]
        if path.suffix.lower() in NOT_DOCUMENTS or not path.is_file() or len(steps) <= needs_labels:
            others.append("/".join(steps))
        else:
            paths[path] = steps
    if needs_labels:
        _check_classes(name, list(paths.values()))
    if others:
        warn(
            f"{name}: skipped {counted(len(others), 'stray or non-text file')}: {listing(others, 3)}."
        )

    @cache
    def shared_guess() -> str:  # one short document is too little to tell an encoding from
        odd = [x for x in map(_start, paths) if not is_utf8(x) and not _is_wide(x)]
        return guess_encoding(f"{name}: the text of {counted(len(odd), 'file')}", b"\n".join(odd))

    def cells(path: Path) -> dict[str, str | None]:
        text = whole_text(str(path), table.layout.encoding, guess).strip()
        label = paths[path][0] if paths[path][1:] else None
        return {"path": "/".join(paths[path]), "label": label, "text": text}

    def guess(file: str, sample: bytes) -> str:
        return guess_encoding(file, sample) if _is_wide(sample) else shared_guess()

    table.columns, table.rows = ["path", "label", "text"], enumerate(map(cells, paths), 1)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(200_000)


def _is_wide(sample: bytes) -> bool:
    return b"\0" in sample or sample[:2] in (b"\xff\xfe", b"\xfe\xff")


def _check_classes(name: str, paths: list[list[str]]) -> None:
    inner = defaultdict[str, set[str]](set)  # the folders in each class folder
    for first, *rest in paths:
        inner[first].update(rest[:-1][:1])
    if not inner:
        raise TiercnnError(
            f"{name} is a folder with no class folders in it. Give a folder that holds one folder "
            "of text files a class, or name the data files themselves."
        )
    if len(inner) > 1 and len(shared := set.intersection(*inner.values())) > 1:
        raise TiercnnError(
            f"{name}: the folders {listing(inner)} each hold {listing(sorted(shared))}, which look "
            f"like the classes. Give one of those folders, such as {Path(name, max(inner))}."
        )
