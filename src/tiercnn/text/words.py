"""Word-level tokens, for vectors that come without a tokenizer of their own."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import regex

from tiercnn.text.inputs import text_key
from tiercnn.text.sentences import well_formed

UNKNOWN = "[UNK]"

_LETTER = r"\p{L}\p{M}\p{N}_" + "\u200c\u200d"  # marks and joiners keep Indic and Persian whole
CHARACTER_SCRIPTS = r"\p{Han}\p{Hiragana}"  # written without spaces
_CLITIC = r"[nN]['’][tT]"
# Kim's marks, and all but ASCII: emoji and other scripts' punctuation carry meaning too.
_MARK = r"[,!?()$%]|[^\x00-\x7f]"


def is_character_word(character: str) -> bool:
    return not character.isascii() and bool(regex.match(f"[{CHARACTER_SCRIPTS}]", character))


def spaced_words(text: str) -> list[str]:
    """What stands between spaces, with each Chinese or Japanese character on its own."""
    if not text.isascii():
        text = regex.sub(f"[{CHARACTER_SCRIPTS}]", r" \g<0> ", text)
    return text.split()


def _pattern(rules: "WordRules") -> str:
    """Matches each token, alike in `regex` and in the tokenizer library's engines."""
    letter = f"[{_LETTER}]"
    if rules.split_characters:
        letter = f"(?:(?![{CHARACTER_SCRIPTS}]){letter})"
    end = f"(?!{letter})"
    clitics = f"{_CLITIC}{end}|['’](?:s|ve|re|d|ll|m|S|VE|RE|D|LL|M){end}"
    return (
        f"{clitics}|{letter}{{1,40}}?(?={_CLITIC}{end})|{letter}+|{_MARK}" + '|[."]' * rules.stops
    )


@dataclass(frozen=True)
class WordRules:
    lowercase: bool = True
    split_characters: bool = True  # each Chinese or Japanese character is a word
    composed: bool = True  # accents are in Unicode's form NFC; older models lack this
    stops: bool = False  # full stops and straight quotes are words, for the rule of sentences

    @classmethod
    def behind(cls, definition: str) -> "tuple[WordRules, list[str]] | None":
        """The rules and words that made a definition; None for any other tokenizer."""
        parsed = json.loads(definition)
        steps = json.dumps(parsed.get("normalizer"))
        for split_characters, stops in product((True, False), repeat=2):
            rules = cls('"Lowercase"' in steps, split_characters, '"NFC"' in steps, stops)
            if parsed.get("pre_tokenizer") == json.loads(rules.definition([]))["pre_tokenizer"]:
                vocabulary = parsed["model"]["vocab"]
                return rules, sorted(vocabulary, key=vocabulary.get)[1:]
        return None

    def definition(self, words: Iterable[str]) -> str:
        """A tokenizer.json in which id 0 is any unknown word, and `words` follow."""
        split = {"Regex": _pattern(self)}
        steps = [
            {"type": "WhitespaceSplit"},
            {"type": "Split", "pattern": split, "behavior": "Removed", "invert": True},
        ]
        vocabulary = {word: number for number, word in enumerate([UNKNOWN, *words])}
        forms = [{"type": "NFC"}] * self.composed + [{"type": "Lowercase"}] * self.lowercase
        definition: dict[str, Any] = {
            **dict.fromkeys(["truncation", "padding", "post_processor", "decoder"]),
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {"type": "Sequence", "normalizers": forms} if forms else None,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": UNKNOWN},
        }
        return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))


class WordSplitter:
    """The words that `WordRules.definition` would find, before there is a vocabulary."""

    def __init__(self, rules: WordRules) -> None:
        self._lowercase, self._composed = rules.lowercase, rules.composed
        self._find = regex.compile(_pattern(rules)).findall

    def __call__(self, text: str) -> list[str]:
        return [word for word in self._find(self.folded(well_formed(text))) if not word.isspace()]

    def folded(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text) if self._composed else text
        # The library lowers letter by letter, so it has no final sigma.
        return text.replace("Σ", "σ").lower() if self._lowercase else text

    def count(self, texts: Iterable[str], shared_only: bool = False) -> Counter[str]:
        """With `shared_only`, of the words that at least two different texts hold."""
        spaced: Counter[str] = Counter()  # the pattern is slow, so it sees each run once
        owners: dict[str, bytes] = {}  # of each run: the key of its one text, or empty for several
        for text in texts:
            spaced.update(runs := text.split(" "))
            if shared_only:
                _note_owner(owners, runs, text_key(text))
        counts: Counter[str] = Counter()
        owners_of_words: dict[str, bytes] = {}
        for run, count in spaced.items():
            _note_owner(owners_of_words, words := self(run), owners.get(run, b""))
            for word in words:
                counts[word] += count
        return Counter({word: count for word, count in counts.items() if not owners_of_words[word]})


def _note_owner(owners: dict[str, bytes], items: list[str], key: bytes) -> None:
    for item in items:
        if owners.setdefault(item, key) != key:
            owners[item] = b""
