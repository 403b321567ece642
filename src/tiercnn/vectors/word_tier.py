from dataclasses import dataclass

from tiercnn.arrays import Array


@dataclass(frozen=True)
class WordTier:
    tokenizer_definition: str  # the text of a tokenizer.json, without padding or truncation
    vectors: Array  # (token ids, depth), float16 as in a model file
