"""The text that stands for a class."""

from collections.abc import Mapping, Sequence

import regex

from tiercnn.tasks.targets import Label

_WORD = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")
_EMPTY_WORDS = {"label", "class", "category", "type", "group", "true", "false"}


def class_text(label: object, description: str | None = None) -> str | None:
    """A label's words and its description. None if they say nothing, as `3` or `LABEL_1` do."""
    words = [word.lower() for word in _WORD.findall(str(label))]
    is_ideograph = regex.compile(r"\p{Han}").search
    telling = (x for x in words if x not in _EMPTY_WORDS and not x.isdigit())
    name = " ".join(words) if any(len(x) > 1 or is_ideograph(x) for x in telling) else ""
    return ": ".join(filter(None, [name, (description or "").strip()])) or None


def class_texts(
    labels: Sequence[Label], descriptions: Mapping[Label, str | None]
) -> list[str | None]:
    """Among names that mostly say something, a short one such as `w2` is taken as it is."""
    texts = [class_text(label, descriptions.get(label)) for label in labels]
    if 2 * texts.count(None) >= len(texts):
        return texts
    short = (str(x) if regex.fullmatch(r"\p{L}\d*", str(x)) else None for x in labels)
    return [text or name for text, name in zip(texts, short, strict=True)]
