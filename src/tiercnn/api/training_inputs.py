"""From a caller's data, in files or in columns, to the inputs of a training run."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

from tiercnn.api import Files
from tiercnn.api.columns import plain_label
from tiercnn.api.options import Data, Source, files_in
from tiercnn.api.rows import NO_ROWS, Reader, Rows, expects_scores
from tiercnn.errors import TiercnnError, listing, silently, warn
from tiercnn.inference.model import Texts
from tiercnn.readers import Layout, ReadOptions, label_key, open_records, raw_texts, read_labelled
from tiercnn.readers.labels.class_names import read_class_list
from tiercnn.readers.labels.spellings import respeller
from tiercnn.readers.layout import NoLabelsError
from tiercnn.readers.names import is_label
from tiercnn.readers.sources.shards import Location
from tiercnn.readers.sources.streams import open_source
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks import CLASSIFICATION
from tiercnn.tasks.targets import Label, listed, sorted_labels
from tiercnn.teachers import choice
from tiercnn.teachers.models import Classifier
from tiercnn.teachers.texts import sample
from tiercnn.text.inputs import as_list, as_texts
from tiercnn.training.inputs import Inputs, Run

Valid = Source | tuple[Texts, Any]
Classes = Location | Mapping[Any, str | None] | Sequence[Any]


class MoreData(TypedDict, total=False):
    valid: Valid | None
    unlabeled: Data | None
    classes: Classes | None
    sample_weight: Any


def training_inputs(
    reader: Reader,
    data: Data,
    labels: Any,
    more: MoreData,
    settings: Settings,
    run: Run,
    base: StoredModel | None = None,
) -> Inputs:
    # The classes that the user or a classifier names, and those of the model to train further.
    described, is_named = _described(more.get("classes")), settings.teacher not in ("auto", "none")
    teacher = choice.open_teacher(settings, run.threads) if is_named else None
    expected = [*map(str, described), *(teacher.labels if isinstance(teacher, Classifier) else ())]
    known, layout = (base.manifest.labels, Layout.of(base.manifest)) if base else ([], None)
    are_scores = expects_scores(settings.task, base.task if base else None)
    are_scores = False if expected and are_scores is None else are_scores

    # The labelled rows. With classes to go by, a whole file may be bare of labels.
    files = files_in(data) if labels is None else []
    files = [_rereadable(reader, name) for name in files] if expected else files
    bare = [x for x in files if expected and not _has_labels(x, reader.options, expected)]
    sink: Any = (reader.spool() if files else []) if choice.may_teach(settings) else None
    if files and bare == files:
        columns = tuple(x for x in map(str, reader.options.text) if not x.isdecimal())
        rows = Rows([], [], bool(are_scores), Layout(columns))
    else:
        data, weights = Files(x for x in files if x not in bare) or data, more.get("sample_weight")
        listed_too = [*described, *known] if files and files_in(more.get("classes")) else known
        rows = reader.rows(data, labels, are_scores, listed_too, layout, sink=sink, weights=weights)
    if reader.options.label_separator and not rows.column:
        raise TiercnnError("Several labels a text need labelled rows: names alone will not do.")
    own = list(dict.fromkeys([*known, *sorted_labels(rows.labels())]))
    respelled = respeller(own, {})  # a file's labels are strings, which may stand for numbers
    if files or files_in(more.get("classes")):
        described = {respelled(str(name)): text for name, text in described.items()}
        if files_in(more.get("classes")) and rows.column:
            _check_listed(rows, known, described)
    else:
        _check_types(rows, known, described)

    # The validation rows, whose labels help to choose the task.
    names = [*own, *(x for x in map(respelled, expected) if x not in own and files)]
    held = _validation(reader, more.get("valid"), rows, names)
    default = base.task if base and base.task.has_labels else CLASSIFICATION
    task = rows.task(settings.task, held.column if held else [], default=default)

    # The texts without labels, for a teacher.
    others = _unlabelled(unlabeled := more.get("unlabeled"), reader.options, rows.layout)
    pool = chain(others, sink or (), *(raw_texts(name, reader.options) for name in bare))
    is_streamed = files or files_in(unlabeled)
    texts = sample(pool, rows.texts, settings.teacher_texts) if is_streamed else list(pool)
    if unlabeled is not None and not texts:
        warn("Every unlabelled text is among the labelled ones, so none is added.")
    if not (rows.column or texts or files):
        raise TiercnnError(NO_ROWS)
    return Inputs(
        rows.examples(task),
        settings,
        run,
        validation=held.examples(task) if held else None,
        pool=texts or None,
        classes=described,
        first_labels=rows.matrix_names,
        layout=rows.layout.to_json(),
        base=base,
        opened_teacher=teacher,
    )


def _described(classes: Any) -> dict[Label, str | None]:
    if files := files_in(classes):
        return {**read_class_list(Path(files[0]))}  # type: ignore[dict-item]
    if not isinstance(classes, Mapping):
        classes = dict.fromkeys(() if classes is None else as_list(classes, "classes"))
    if not all(isinstance(description, str | None) for description in classes.values()):
        raise TiercnnError("classes must be a list of labels, or map each to a description.")
    return {plain_label(label): description for label, description in classes.items()}


def _check_listed(rows: Rows, known: list[Label], described: Mapping[Label, Any]) -> None:
    """A list may leave classes out, but one that fits no label, or only nearly, is a mistake."""
    counts = Counter(
        label for entry in rows.column if not isinstance(entry, Mapping) for label in listed(entry)
    )
    if described.keys().isdisjoint([*known, *rows.labels()]):
        raise TiercnnError(
            f"--classes lists {listing(described, 3)}, and none of the data's labels, such as "
            f"{listing(rows.labels(), 3)}. "
            "Give each class a line: its name, a tab and its description."
        )
    for label in (x for x in counts if counts[x] <= 2 and x not in described and x not in known):
        if close := get_close_matches(str(label), list(map(str, described)), 1, 0.8):
            raise TiercnnError(
                f"The label {label!r} is not in --classes, and looks like a slip for {close[0]!r}. "
                "Correct it, or add it to the list."
            )


def _check_types(rows: Rows, known: list[Label], described: Mapping[Label, Any]) -> None:
    """A caller's labels are kept as they are given, so they must be of one kind."""
    ours, theirs, named = (
        {type(x) is str for x in each} for each in (rows.labels(), known, described)
    )
    if known and not rows.has_scores and not ours <= theirs:
        raise TiercnnError(
            f"The labels of start_from are {listing(known, 3)}. Convert yours to their type."
        )
    if len(ours | named) > 1 or (rows.matrix_names and described.keys() - rows.matrix_names):
        raise TiercnnError(
            "classes must name the labels as they are given. To describe numbered ones, use a "
            "dictionary: {0: 'complaints', 1: 'praise'}."
        )


def _validation(reader: Reader, valid: Any, rows: Rows, known: list[Label]) -> Rows | None:
    if valid is None:
        return None
    options, labels = ReadOptions(), None
    if files_in(valid):
        # Phrases are for learning from; trees are scored on whole sentences.
        form = reader.options.format and reader.options.format.removesuffix("-phrases")
        options = replace(reader.options, format=form, ignored_labels=(), split=None)
    elif isinstance(valid, tuple | list) and len(valid) == 2:
        valid, labels = valid
    else:
        raise TiercnnError("--valid must be a pair: (texts, labels).")
    own = reader.enter_context(Reader(options, reader.folder))
    held = own.rows(valid, labels, rows.has_scores, rows.matrix_names or known, rows.layout)
    kinds = [{type(x) is str for x in each} for each in (held.labels(), known)]
    if labels is not None and all(kinds) and kinds[0].isdisjoint(kinds[1]):
        raise TiercnnError(f"Give --valid labels of the same type as {listing(known, 3)}.")
    return held


def _unlabelled(given: Any, reading: ReadOptions, layout: Layout) -> Iterator[str]:
    """Of `reading`, only the encoding carries over: these files may have another format."""
    options, sources = ReadOptions(encoding=reading.encoding), dict[str, Iterable[str]]()
    if files := files_in(given):
        sources = {name: raw_texts(name, options, layout) for name in files}
    elif given is not None:
        sources = {"unlabeled": filter(None, as_texts(given))}
    for name, texts in sources.items():
        if (first := next(texts := filter(str.strip, texts), None)) is None:
            raise TiercnnError(
                f"{name} holds no text. Give --unlabeled a file of texts, or leave it out."
            )
        yield from chain([first], texts)


def _rereadable(reader: Reader, name: str) -> str:
    """The name, or that of a copy if it is a pipe, which can be read only once."""
    if name != "-" and not Path(name).is_fifo():
        return name
    folder = Path(reader.enter_context(TemporaryDirectory(dir=reader.folder)))
    with (copy := folder / ("standard input" if name == "-" else Path(name).name)).open(
        "wb"
    ) as file:
        file.writelines(open_source(name, reader).chunks)
    return str(copy)


def _has_labels(name: str, reading: ReadOptions, expected: list[str]) -> bool:
    """A column that is not named as labels counts only if it holds an `expected` class."""
    if reading.labels:
        return True
    nowhere: deque[str] = deque(maxlen=0)
    with silently():
        with open_records(name, reading) as records:
            if len(records.columns) == 1:
                return False
        try:
            found = read_labelled([name], reading, None, nowhere, nowhere)
        except NoLabelsError:
            return False
    column = " + ".join(found.layout.label_names)
    given = {label_key(label) for row in found.labels for label in listed(row)}
    has_a_class = not given.isdisjoint(map(label_key, expected))
    if is_label(column) or found.layout.label_columns or has_a_class:
        return True
    warn(
        f"{name} is read as unlabelled text, as its column {column!r} has none of the classes "
        f"{listing(expected, 3)}. If it does hold labels, set --label."
    )
    return False
