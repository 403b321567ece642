"""A model's answers for a file of texts, written to another file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tiercnn.arrays import unit_length
from tiercnn.errors import warn
from tiercnn.inference.model import Model, label_name, records, sentence_batches
from tiercnn.readers import Record, RecordStream, full_batches
from tiercnn.storage.overwriting import Guard
from tiercnn.writers.record_files import Batch, check_kept, write_records
from tiercnn.writers.vector_files import VectorBatch, write_vectors

Written = Counter[str]  # the `total` of rows or vectors, and the rows that were `declined`


@dataclass(frozen=True)
class Predictions:
    top_k: int
    min_probability: float
    shown: Sequence[int] = ()  # the columns of the labels whose probabilities are added
    min_familiarity: float | None = None
    keep: Sequence[str] = ()

    @property
    def may_decline(self) -> bool:
        return bool(self.min_probability) or self.min_familiarity is not None

    def is_declined(self, answer: dict[str, Any]) -> bool:
        """An empty list of labels is an answer, unless a probability was asked for."""
        given = answer.get("label", answer.get("score"))
        return given is None or (given == [] and bool(self.min_probability))

    def keys(self, model: Model) -> list[str]:
        return list(self._records(model, [""])[0])

    def _records(self, model: Model, texts: list[str]) -> list[dict[str, Any]]:
        asked = self.top_k, self.min_probability, self.shown, self.min_familiarity
        return records(model, texts, *asked)

    def answered(
        self, model: Model, stream: Iterable[Record | None], written: Written
    ) -> Iterator[list[tuple[Record, dict[str, Any]]]]:
        for batch in full_batches(stream):
            answers = self._records(model, [record.text for record in batch])
            written.update(total=len(batch), declined=sum(map(self.is_declined, answers)))
            yield list(zip(batch, answers, strict=True))

    def write(
        self, model: Model, stream: RecordStream, output: Path, guard: Guard | None
    ) -> Written:
        stream.kept(self.keep)  # every column is, so only the names are checked
        # A spreadsheet cannot look into a cell of JSON, or see what a declined row nearly was.
        is_flat = output.suffix.lower() in (".csv", ".tsv") and (self.top_k > 1 or self.may_decline)
        guesses = min(self.top_k, len(model.labels)) * is_flat
        asked = replace(self, top_k=max(self.top_k, 2)) if guesses else self
        ranked = {
            f"{key}_{rank + 1}": (rank, key)
            for rank in range(guesses)
            for key in ("label", "probability")
        }
        names = [label_name(model.labels[column]) for column in self.shown]
        spread = {f"probability_of_{x}": x for x in names if output.suffix.lower() != ".jsonl"}
        keys = [key for key in self.keys(model) if not (spread and key == "probabilities")]
        added = {}
        for key in [*keys, *spread, *ranked]:
            name = wanted = f"predicted_{key}"
            while name in stream.columns:
                name += "_new"
            if name != wanted and key not in ranked:
                warn(f"The input has a column {wanted!r}, which is kept. The new one is {name!r}.")
            added[name] = key
        written = Written()

        def batches() -> Iterator[Batch]:
            for batch in asked.answered(model, stream, written):
                for _, answer in batch if ranked else ():
                    answer |= {x: answer["candidates"][at][key] for x, (at, key) in ranked.items()}
                for _, answer in batch if spread else ():
                    answer |= {key: answer["probabilities"][name] for key, name in spread.items()}
                yield [
                    record.cells | {name: answer[key] for name, key in added.items()}
                    for record, answer in batch
                ]

        types = {field.name: field.type for field in stream.schema or ()}
        if output.suffix.lower() == ".parquet":
            answer_types = self._arrow_types(model)
            types |= {name: answer_types[key] for name, key in added.items() if key in answer_types}
        stored = stream.schema.metadata if stream.schema else None  # the hub's class names
        kept = (
            {"huggingface": stored[b"huggingface"]} if stored and b"huggingface" in stored else None
        )
        write_records(
            output, [*stream.columns, *added], batches(), types, metadata=kept, guard=guard
        )
        return written

    def _arrow_types(self, model: Model) -> dict[str, Any]:
        """The result columns' types. They come from the model, so empty files have them too."""
        import pyarrow as pa

        if not model.labels:
            return dict.fromkeys(["score", "familiarity"], pa.float64())
        try:
            label = pa.array(model.labels).type
        except (pa.ArrowException, OverflowError, UnicodeError):  # they are written as text
            return {}
        types = {"label": label, "probability": pa.float64()}
        candidates = pa.list_(pa.struct(types))
        if isinstance(model.predict([""])[0], list):
            types = {key: pa.list_(kind) for key, kind in types.items()}
        numbers = [f"probability_of_{label_name(model.labels[i])}" for i in self.shown]
        return (
            types
            | {"candidates": candidates}
            | dict.fromkeys([*numbers, "familiarity"], pa.float64())
        )


@dataclass(frozen=True)
class Vectors:
    dimensions: int
    by_sentence: bool
    keep: Sequence[str]
    normalize: bool
    origin: dict[str, str]

    def write(
        self, model: Model, stream: RecordStream, output: Path, guard: Guard | None
    ) -> Written:
        places = ["row", "start", "end"] if self.by_sentence else ["row"]
        kept = stream.kept(self.keep)
        check_kept(kept, [*places, "vector"])

        def batches() -> Iterator[VectorBatch]:
            first = 0
            for batch in full_batches(stream):
                texts = [record.text for record in batch]
                found = (
                    sentence_batches(model, texts)
                    if self.by_sentence
                    else [(model.embed(texts), [[row] for row in range(len(batch))])]
                )
                for vectors, spans in found:
                    rows = [
                        dict(zip(places, [first + row, *span], strict=True))
                        | {name: batch[row].cells.get(name) for name in kept}
                        for row, *span in spans
                    ]
                    yield unit_length(vectors) if self.normalize else vectors, rows
                first += len(batch)

        types = {field.name: field.type for field in stream.schema or () if field.name in kept}
        shape = self.dimensions, [*places, *kept]
        count = write_vectors(output, *shape, batches(), types, self.origin, guard)
        return Written(total=count)


Results = Predictions | Vectors
