"""The rule of `text/boundaries.py` as ONNX nodes, and the tokenizer that feeds them."""

import json
from functools import reduce
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from tiercnn.integrations.onnx_nodes import Graph, TensorProto
from tiercnn.storage.model_file import StoredModel
from tiercnn.text import boundaries as rule
from tiercnn.text.tokenizer import BLANK_LINE

BREAK_MARK = "\u2e3f"  # ends a sentence. No text is likely to hold it, and no normaliser drops it.


class Tokens(NamedTuple):
    """All texts' tokens in one row, without padding. One more text, of one token, comes last."""

    ids: str
    texts: str  # the number of each one's text
    starts: str | None = None  # whether each starts a sentence


def client_tokenizer(model: StoredModel) -> dict[str, Any]:
    """A tokenizer.json whose default output is the graph's input."""
    definition, encoder = json.loads(model.tokenizer_definition), model.encoder()
    vocabulary = definition["model"]["vocab"]
    first = (
        min(vocabulary.items(), key=itemgetter(1)) if type(vocabulary) is dict else vocabulary[0]
    )
    if definition["model"]["type"] == "WordLevel":
        # JavaScript's gives an unknown word no id. WordPiece with no later pieces is the same.
        longest = 2 * max(map(len, vocabulary))  # in UTF-16
        pieces = {"continuing_subword_prefix": " ", "max_input_chars_per_word": longest}
        definition["model"] |= {"type": "WordPiece", **pieces}
    steps: list[Any] = [{"type": "Strip", "strip_left": True, "strip_right": True}]
    if len(model.manifest.tiers) > 1:
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)
        mark = {"id": encoder.tokenizer.size, "content": BREAK_MARK, "normalized": True, **flags}
        definition["added_tokens"] = [*(definition.get("added_tokens") or []), mark]
        if encoder.kinds is not None:
            blank_line = {"Regex": BLANK_LINE.pattern}
            steps.append({"type": "Replace", "pattern": blank_line, "content": BREAK_MARK})
    if own := definition.get("normalizer"):
        steps += own.get("normalizers", [own])
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    return dict(
        definition,
        normalizer={"type": "Sequence", "normalizers": steps},
        post_processor=None,
        decoder=definition.get("decoder"),
        padding=padding | {"pad_id": 0, "pad_type_id": 0, "pad_token": first[0]},
    )


def tokens_in(graph: Graph, model: StoredModel) -> Tokens:
    """From the inputs `input_ids` and `attention_mask`."""
    ids = graph.Pad("input_ids", [0, 0, 1, 1])  # (texts + 1, tokens + 1)
    mask = graph.ScatterND(graph.Pad("attention_mask", [0, 0, 1, 1]), [[-1, 0]], [1])
    texts = graph.Unsqueeze(graph.Range(0, graph.Gather(graph.Shape(ids), 0), 1), [1])
    inside = graph.Reshape(graph.Greater(mask, 0), [-1])
    texts = graph.Expand(texts, graph.Shape(ids))
    tokens = Tokens(graph.Compress(ids, inside), graph.Compress(texts, inside))
    if len(model.manifest.tiers) == 1:
        return tokens
    encoder = model.encoder()
    is_break = graph.Equal(tokens.ids, encoder.tokenizer.size)
    opens_text = graph.Greater(tokens.texts, graph.previous(tokens.texts, -1))
    opens_paragraph = graph.Or(opens_text, graph.previous(is_break, False))
    kept = graph.Not(is_break)
    ids, texts, starts = (graph.Compress(x, kept) for x in (*tokens[:2], opens_paragraph))
    if encoder.kinds is not None:
        kinds = graph.Cast(graph.Gather(encoder.kinds, ids), to=TensorProto.INT32)
        starts = _starts_by_rule(graph, kinds, texts, starts)
    return Tokens(ids, texts, starts)


def _starts_by_rule(graph: Graph, kinds: str, texts: str, opens_paragraph: str) -> str:
    goes_on, places = graph.Not(opens_paragraph), graph.positions(kinds)

    def has(bit: int, back: int = 0) -> Any:
        found = graph.Greater(graph.Mod(kinds, np.int32(2 * bit)), np.int32(bit - 1))
        for _ in range(back):
            found = graph.And(graph.previous(found, False), goes_on)
        return found

    def all_of(*conditions: str) -> Any:
        return reduce(graph.And, conditions)

    def at_start(values: str, starts: str) -> Any:
        """For each place, the value at the last start up to it."""
        return graph.Gather(graph.Compress(values, starts), graph.number_of_run(starts))

    quotes = graph.CumSum(graph.whole(has(rule.QUOTE)), 0, exclusive=1)
    opens_text = graph.Greater(texts, graph.previous(texts, -1))
    is_open = graph.Equal(graph.Mod(graph.Sub(quotes, at_start(quotes, opens_text)), 2), 1)
    closes = graph.Or(has(rule.CLOSER), graph.And(has(rule.QUOTE), is_open))
    is_shortened = all_of(has(rule.PERIOD), has(rule.SHORTENED, 1), graph.Not(has(rule.CLOSER, 2)))
    ends = graph.And(has(rule.END), graph.Not(is_shortened))
    has_ended = at_start(ends, graph.Not(all_of(closes, graph.Not(has(rule.END)), goes_on)))
    is_decimal = all_of(has(rule.NUMBER), has(rule.PERIOD, 1), has(rule.BEFORE_NUMBER, 2))
    may_start = graph.Not(reduce(graph.Or, [closes, has(rule.CONTINUES), is_decimal]))
    starts = graph.Or(opens_paragraph, graph.And(graph.previous(has_ended, False), may_start))
    length = graph.Sub(places, at_start(places, starts))
    return str(graph.Equal(graph.Mod(length, rule.MOST_TOKENS), 0))
