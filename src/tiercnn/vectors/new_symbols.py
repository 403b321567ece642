"""Tokens for the frequent symbols, such as emoji, that a subword tokenizer lacks."""

import json
from collections import Counter
from collections.abc import Iterable

import numpy as np
import regex

from tiercnn.errors import announce, counted, listing
from tiercnn.text.inputs import text_key
from tiercnn.text.tokenizer import Tokenizer

_SYMBOL = regex.compile(r"[\p{S}--\p{ASCII}]", regex.V1)
_FEWEST_TEXTS, _MOST_SYMBOLS = 3, 2000


def with_new_symbols(definition: str, texts: Iterable[str]) -> tuple[str, range]:
    """The tokenizer's definition with tokens added after all its own, and their ids."""
    found = ((text, _SYMBOL.findall(text)) for text in texts if not text.isascii())
    by_text = {text_key(text): dict.fromkeys(symbols) for text, symbols in found if symbols}
    counts = Counter(symbol for symbols in by_text.values() for symbol in symbols)
    if not (frequent := [x for x, count in counts.most_common() if count >= _FEWEST_TEXTS]):
        return definition, range(0)
    tokenizer, parsed = Tokenizer(definition), json.loads(definition)
    ids, offsets = tokenizer.encode(frequent)
    spelled = zip(frequent, np.split(ids, offsets[1:-1]), strict=True)
    new = [symbol for symbol, tokens in spelled if tokenizer.unknown_id in tokens.tolist()]
    if not (new := new[:_MOST_SYMBOLS]):
        return definition, range(0)
    announce(f"The vectors lack {counted(len(new), 'symbol')}, learnt anew: {listing(new, 5)}.")
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    new_ids = range(tokenizer.size, tokenizer.size + len(new))
    added = [{"id": id, "content": x, **flags} for id, x in zip(new_ids, new, strict=True)]
    parsed["added_tokens"] = [*(parsed.get("added_tokens") or []), *added]
    return json.dumps(parsed, ensure_ascii=False, separators=(",", ":")), new_ids
