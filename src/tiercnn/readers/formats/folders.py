"""A folder per class, each holding one text file a document."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers.sources.shards import NOT_DOCUMENTS
from tiercnn.readers.sources.text import warn_of_guess, whole_text
from tiercnn.readers.table import Choice, Request, Row, Table

_FILES_ASKED = 2000


def read_folders(name: str, request: Request) -> Table:
    root = Path(name)
    entries = _entries(root)
    classes = [entry for entry in entries if entry.is_dir()]
    if request.needs_labels:
        _check_classes(name, classes)
        if loose := [entry.name for entry in entries if not entry.is_dir()]:
            warn(
                f"{name}: skipped {counted(len(loose), 'file')} outside any class folder: "
                f"{listing(loose, 3)}."
            )
    paths = [
        path for entry in (classes if request.needs_labels else entries) for path in _walk(entry)
    ]
    rows = _documents(root, paths, request.options.encoding)
    return Table(
        name, "folders", ["path", "label", "text"], rows, fixed=Choice((2,), (1,)), unit="file"
    )


def _check_classes(name: str, classes: list[Path]) -> None:
    if not classes:
        raise TiercnnError(
            f"{name} is a folder with no class folders in it. Give a folder that holds one folder "
            "of text files a class, or name the data files themselves."
        )
    inner = [{entry.name for entry in _entries(folder) if entry.is_dir()} for folder in classes]
    if len(inner) > 1 and len(shared := set.intersection(*inner)) > 1:
        raise TiercnnError(
            f"{name}: the folders {listing(folder.name for folder in classes)} each hold "
            f"{listing(sorted(shared))}, which look like the classes. Give one of those folders, "
            f"such as {classes[-1]}."
        )


def _is_ignored(path: Path) -> bool:
    """Hidden, or the work folder of a run whose output lies among the data."""
    work_files = path / "tiercnn.lock", path / "checkpoint.safetensors"
    return path.name.startswith((".", "__")) or (
        path.is_dir() and any(map(Path.exists, work_files))
    )


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not _is_ignored(path))
    except OSError as error:
        raise TiercnnError(f"Cannot read {folder}: {error.strerror}.") from None


def _walk(path: Path, depth: int = 0) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif depth == 0 or not path.is_symlink():  # a link further down may lead back up
        for entry in _entries(path):
            yield from _walk(entry, depth + 1)


def _is_document(path: Path) -> bool:
    return path.suffix.lower() not in NOT_DOCUMENTS and path.is_file()


def _documents(root: Path, paths: list[Path], encoding: str | None) -> Iterator[Row]:
    skipped, doubts, usual = [], list[str](), ""
    for number, path in enumerate(paths, 1):
        # File names need not be UTF-8, but labels must be.
        relative = path.relative_to(root).as_posix().encode("utf-8", "replace").decode()
        if not _is_document(path):
            skipped.append(relative)
            continue
        text = whole_text(str(path), encoding, lambda name, _: doubts.append(name))
        if doubts[-1:] == [str(path)]:
            usual = usual or _commonest_guess(paths[number - 1 :])
            text = whole_text(str(path), usual)
        text = text.strip()
        yield number, [relative, relative.partition("/")[0] if "/" in relative else None, text]
    if skipped:
        warn(f"{root}: skipped {counted(len(skipped), 'non-text file')}: {listing(skipped, 3)}.")
    if doubts:
        warn_of_guess(f"{root}: the text of {counted(len(doubts), 'file')}", usual)


def _commonest_guess(paths: list[Path]) -> str:
    """One short document is too little to tell an encoding from."""
    guesses = Counter[str]()
    for path in filter(_is_document, paths[:_FILES_ASKED]):
        with suppress(TiercnnError):
            whole_text(str(path), None, lambda _, encoding: guesses.update([encoding]))
    return guesses.most_common(1)[0][0]
