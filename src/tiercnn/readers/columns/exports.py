"""Where labelling tools put the text and the labels, as JMESPath expressions."""

from typing import NamedTuple


class Export(NamedTuple):
    tool: str
    keys: str  # which it always writes
    test: str  # true of most of its records
    questions: str  # the names of what a record was labelled for
    answers: str  # a list of each person's answer to the question Q
    text: str = ""  # the text, or an object of fields to choose it from; else it is a column
    separator: str = ""  # between the labels of one answer


_VERDICT = "contains(['accept', 'reject', 'ignore'], answer)"
_ACCEPTED = "[@] | [?answer == 'accept'].Q"
EXPORTS = [
    Export(
        "Label Studio",
        "data annotations",
        "type(data) == 'object' && type(annotations) == 'array'",
        "annotations[].result[] | [?value.choices || value.taxonomy || value.rating].from_name",
        "annotations[?!was_cancelled].result[] | [?from_name == `Q`].value"
        " | map(&(choices || taxonomy[*][-1] || rating), @)",
        "data",
    ),
    Export("Prodigy", "answer accept", _VERDICT, "['accept']", _ACCEPTED),
    Export("Prodigy", "answer label", _VERDICT, "['label']", _ACCEPTED),
    Export("doccano", "id label Comments", "type(label) == 'string'", "['label']", "[Q]", "", "#"),
    Export("doccano", "id label Comments", "type(label) == 'array'", "['label']", "[Q]"),
    Export("doccano", "id data label", "type(label) == 'array'", "['label']", "[Q]"),
    Export("spaCy", "cats", "!label && type(cats) == 'object'", "['cats']", "[Q]"),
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
    Export("Argilla", "annotation annotation_agent", "@", "['annotation']", "[Q]"),
    Export(
        "chat fine-tuning",
        "messages",
        "!label && messages[0].role",
        "['messages[-1].content']",
        "messages[-1:] | [?role == 'assistant'] | map(&(content[0].text || content), @)",
        "messages[?role == 'user'] | [-1] | content[].text || content",
    ),
    Export(
        "chat fine-tuning",
        "conversations",
        "!label && conversations[0].from",
        "['conversations[-1].value']",
        "conversations[-1:] | [?from == 'gpt'].value",
        "conversations[?from == 'human'] | [-1].value",
    ),
]
