"""What people call their columns. Within each list of groups, an earlier group is likelier."""

import re

_PLAIN_TEXT = """review reviews content contents body sentence sentences comment comments message
    tweet document utterance sms feedback abstract article paragraph passage narrative
    texte texto testo tekst kommentar comentario commentaire 文本 内容 评论 текст"""
_VAGUE_TEXT = "description question answer query prompt input phrase post doc"
_PLAIN_LABEL = """class classes category categories sentiment target intent topic topics tag tags
    polarity emotion emotions genre classification
    kategorie klasse categoria categoría catégorie classe clase etiqueta 标签 类别"""
_BOOKKEEPING = """id ids idx index uuid guid key no nr number row unnamed date time timestamp count
    created updated url link path file filename author user username split fold confidence length
    annotator"""
TEXT = [set(x.split()) for x in ("text texts", _PLAIN_TEXT, _VAGUE_TEXT)]
LABEL = [set(x.split()) for x in ("label labels", _PLAIN_LABEL, "rating stars score type y")]
USUAL_LABEL = LABEL[0] | LABEL[1]
BOOKKEEPING = set(_BOOKKEEPING.split())  # these describe a row, and are neither text nor class
TITLE = {"title", "subject", "headline", "heading", "summary"}
TITLE |= {"titel", "titre", "titulo", "título", "标题"}
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
SPLIT_KEYS = {"split", "set", "subset", "partition", "fold"}
MARKS = {"1": 1, "true": 1, "yes": 1, "y": 1, "x": 1, "0": 0, "false": 0, "no": 0, "n": 0}
INVISIBLE = "\xad\u061c\ufe0e\ufe0f\ufeff\u200b\u200c\u200d\u200e\u200f"
INVISIBLE += "".join(map(chr, [*range(0x202A, 0x202F), *range(0x2060, 0x206A)]))
_PREDICTED = r"predicted(label|score|probability|probabilities|candidates|familiarity)\d*(new)*"
_CONTENT = set[str]().union(*TEXT, TITLE, *LABEL)


def words(name: str) -> list[str]:
    """'reviewText', ' Review text ' and 'review_text' all give review, text."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower())


def key(name: str) -> str:
    return "".join(words(name)) or name.strip()


def is_text(name: str) -> bool:
    return any(key(name) in group for group in (*TEXT, TITLE))


def is_label(name: str) -> bool:
    return any(key(name) in group for group in LABEL)


def is_answer(name: str) -> bool:
    """Whether tiercnn writes a model's answers under this name."""
    return bool(re.fullmatch(f"{_PREDICTED}|suggestedlabel|otherlabels", key(name)))


def split_in(name: str) -> str | None:
    return next((word for word in words(name) if word in SPLITS), None)


def is_known(name: str) -> bool:
    return key(name) in _CONTENT or key(name) in BOOKKEEPING


def is_compound(name: str) -> bool:
    """A name such as review_text or 'Ticket ID', not a phrase that ends in such a word."""
    parts = words(name)
    return len(parts) in (2, 3) and is_known(parts[-1]) and (" " not in name or name.istitle())


def is_bookkeeping(name: str) -> bool:
    parts = words(name)
    may_be = 0 < len(parts) <= 4 and parts[-1] not in _CONTENT
    return may_be and not BOOKKEEPING.isdisjoint((parts[0], parts[-1]))
