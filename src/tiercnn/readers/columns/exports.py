"""Where labelling tools put the text and the labels, as JMESPath expressions."""

from typing import NamedTuple


class Export(NamedTuple):
    tool: str
    keys: str  # which it always writes
    test: str  # true of most of its records
    questions: str  # the names of what a record was labelled for
    answers: str  # a list of each person's answer to the question Q
    text: str = ""  # the text, or an object of fields to choose it from; else it is a column
    separator: str = ""  # between the labels of one answer, in a CSV file
    is_loose: bool = False  # others use this form too, and may add a column of labels


def _chat(turns: str, role: str, content: str) -> Export:
    users = "'user', 'User', 'human'"
    return Export(
        "chat fine-tuning",
        turns,
        f"{turns}[0].{role}",
        f"['{turns}[-1].{content}']",
        f"{turns}[-1:] | [?!contains([{users}, 'system'], {role})]"
        f" | map(&({content}[0].text || {content}), @)",
        f"{turns}[?contains([{users}], {role})] | [-1] | {content}[].text || {content}",
        is_loose=True,
    )


_VERDICT = "contains(['accept', 'reject', 'ignore'], answer)"
_ACCEPTED = "[@] | [?answer == 'accept'].Q"
EXPORTS = [
    Export(
        "Label Studio",
        "data annotations",
        "type(data) == 'object' && type(annotations) == 'array'",
        "annotations[].result[] | [?value.choices || value.taxonomy || value.rating].from_name",
        "annotations[?!was_cancelled].result[] | [?from_name == `Q`].value"
        " | map(&(choices || taxonomy[*].join('/', @) || rating), @)",
        "data",
    ),
    Export("Prodigy", "answer accept", _VERDICT, "['accept']", _ACCEPTED),
    Export("Prodigy", "answer label", _VERDICT, "['label']", _ACCEPTED),
    Export("doccano", "id label Comments", "type(label) == 'string'", "['label']", "[Q]", "", "#"),
    Export("doccano", "id label Comments", "type(label) == 'array'", "['label']", "[Q][?@]"),
    Export("doccano", "id data label", "type(label) == 'array'", "['label']", "[Q][?@]"),
    Export("spaCy", "cats", "type(cats) == 'object'", "['cats']", "[Q]", is_loose=True),
    Export("spaCy", "column_2", "column_2.cats", "['cats']", "[column_2.Q]"),
    Export(
        "Argilla",
        "fields responses",
        "type(fields) == 'object'",
        "keys(responses)",
        "responses.Q[*].value",
        "fields",
    ),
    Export(
        "Argilla",
        "id status _server_id",
        "id",
        "keys(@)[?ends_with(@, '.responses')]",
        "contains(Q_STATUS || ['submitted'], 'submitted') && Q",
    ),
    Export(
        "Argilla",
        "annotation annotation_agent",
        "@",
        "['annotation']",
        "[@] | [?status != 'Discarded'].Q",
    ),
    _chat("messages", "role", "content"),
    _chat("conversations", "from", "value"),
    _chat("conversations", "role", "content"),
    _chat("contents", "role", "parts"),
]
