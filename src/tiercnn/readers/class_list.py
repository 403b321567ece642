"""The file of `--classes`: a class a line, with its description after a tab."""

from pathlib import Path

from charset_normalizer import from_bytes

from tiercnn.errors import TiercnnError
from tiercnn.readers.labels import label_key


def read_class_list(path: Path) -> dict[str, str]:
    """From each name to its description, which may be empty."""
    try:
        content = from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise TiercnnError(f"Cannot read the classes {path}: {error.strerror}.") from error
    classes: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(str(content or "").splitlines(), 1):
        name, _, description = (part.strip() for part in line.partition("\t"))
        if line.strip() and (not name or label_key(name) in classes):
            fault = f"{name!r} is there twice" if name else "the name is missing"
            raise TiercnnError(f"{path}, line {number}: {fault}. Give each class one line.")
        if name:
            classes[label_key(name)] = name, description
    if not classes:
        raise TiercnnError(f"{path} holds no classes. Write a name on each line of a text file.")
    return dict(classes.values())
