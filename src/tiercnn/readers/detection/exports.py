"""Where labelling tools put the text and the labels, as JMESPath expressions."""

import json
import re
from functools import partial
from typing import Any, NamedTuple

from tiercnn.errors import announce
from tiercnn.readers import names
from tiercnn.readers.layout import NoLabelsError, Request
from tiercnn.readers.table import Cells, Getter, Table


class Export(NamedTuple):
    tool: str = ""
    keys: str = ""  # which it always writes
    test: str = ""  # true of most of its records
    questions: str = ""  # the names of what a record was labelled for
    answers: str = ""  # a list of each person's answer to the question Q
    text: str = ""  # the text, or an object of fields to choose it from; else it is a column


def _chat(turns: str, role: str, content: str) -> Export:
    users, said = "'user', 'User', 'human'", f"{content}[0].text || {content}"
    answers = f"{turns}[-1:] | [?!contains([{users}, 'system'], {role})] | map(&({said}), @)"
    text = f"{turns}[?contains([{users}], {role})] | [-1] | {content}[].text || {content}"
    question = f"['{turns}[-1].{content}']"
    return Export("a chat", turns, f"{turns}[0].{role}", question, answers, text)


_JOINED = re.compile(r"[^#\s][^#]*((?<!\s)#[^#\s][^#]*)+")  # in doccano's CSV, but not "C# code"
_IS_TASK = "type(data) == 'object' && type(annotations) == 'array'"
_QUESTIONS = "annotations[].result[] | [?value.choices || value.taxonomy || value.rating].from_name"
_RESULTS = "annotations[?!was_cancelled].result[] | [?from_name == `Q`].value"
_CHOSEN = " | map(&(choices || taxonomy[*].join('/', @) || rating), @)"
_VERDICT = "contains(['accept', 'reject', 'ignore'], answer)"
_ACCEPTED, _KEPT = "[@] | [?answer == 'accept'].Q", "[@] | [?status != 'Discarded'].Q"
_GIVEN, _SUBMITTED = "responses.Q[*].value", "contains(Q_STATUS || ['submitted'], 'submitted') && Q"
_EXPORTS = [
    Export("Label Studio", "data annotations", _IS_TASK, _QUESTIONS, _RESULTS + _CHOSEN, "data"),
    Export("Prodigy", "answer accept", _VERDICT, "['accept']", _ACCEPTED),
    Export("Prodigy", "answer label", _VERDICT, "['label']", _ACCEPTED),
    Export("doccano", "id label Comments", "@", "['label']", "[Q][?@]"),
    Export("doccano", "id data label", "type(label) == 'array'", "['label']", "[Q][?@]"),
    Export("spaCy", "cats", "type(cats) == 'object'", "['cats']", "[Q]"),
    Export("spaCy", "column_2", "column_2.cats", "['cats']", "[column_2.Q]"),
    Export("Argilla", "fields responses", "keys(fields)", "keys(responses)", _GIVEN, "fields"),
    Export("Argilla", "id _server_id", "id", "keys(@)[?ends_with(@, '.responses')]", _SUBMITTED),
    Export("Argilla", "annotation annotation_agent", "@", "['annotation']", _KEPT),
    _chat("messages", "role", "content"),
    _chat("conversations", "from", "value"),
    _chat("conversations", "role", "content"),
    _chat("contents", "role", "parts"),
]


def add_answers(table: Table, request: Request) -> tuple[Export, list[str]]:
    """Give a tool's export a column for each question. Returns the tool, and the questions."""
    fits = (x for x in _EXPORTS if {*x.keys.split()} <= {*table.columns})
    fits = (x for x in fits if 2 * sum(map(bool, table.values(x.test))) > len(table.sample))
    export, questions = next(fits, Export()), []
    has_labels = not names.USUAL_LABEL.isdisjoint(map(names.key, table.columns))
    if not export.tool or (has_labels and export.tool in ("a chat", "spaCy")):
        return export, []  # others use those forms too, and add a column of labels
    # The questions that are wanted stand in where the first records answer none.
    asked = (x for found in table.values(export.questions) for x in found or () if type(x) is str)
    wanted = request.options.labels or request.remembered.label_names
    for question in dict.fromkeys(asked) or [str(x) for x in wanted if not table.find(x)]:
        # Q is the question's own field, and Q_STATUS the one that Argilla puts beside it.
        spelled = {"Q": json.dumps(question), "Q_STATUS": json.dumps(f"{question}.status")}
        path = re.sub(r"\bQ\w*", lambda x: spelled[x[0]], export.answers)  # noqa: B023
        if str not in map(type, table.values(path)):  # a list saved as text is a label cell
            table.derived[question] = partial(_commonest, table, question, table.getter(path))
            questions.append(question)
    if request.needs_labels and questions:
        announce(f"{table.name}: labels are in the form of {export.tool}.")
    elif request.needs_labels and export.text and not request.options.labels:
        fault = f"{table.name}: the first records, in the form of {export.tool}, have no labels."
        raise NoLabelsError(f"{fault} If later ones have, name their question with --label.")
    return export, questions


def _commonest(table: Table, question: str, get: Getter, cells: Cells) -> Any:
    """The answer that most people gave, or the last of those."""
    answers = [x for x in get(cells) or () if x is not None]
    answers = [x for x in answers if x != []] or answers  # an empty one may be no answer
    if table.layout.delimiter and "Comments" in cells and answers and _JOINED.fullmatch(answers[0]):
        return answers[0].split("#")
    answers = [sorted(x, key=str) if answers[1:] and type(x) is list else x for x in answers]
    if table.number and any(answer != answers[0] for answer in answers):
        table.note(table.number, f"took the commonest answer to {question!r} in {{rows}}")
    return max(answers[::-1], key=answers.count, default=None)
