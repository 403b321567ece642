"""A regression model as a step of a datatrove pipeline.

pip install datatrove orjson zstandard
python examples/datatrove_step.py MODEL SHARDS KEPT MIN_SCORE
"""

import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

import tiercnn


@cache
def model_at(path):
    """Loaded once in each worker, on one thread: datatrove runs a process a core."""
    return tiercnn.load(path, threads=1)


class ScoreFilter(BaseFilter):
    name = "tiercnn"

    def __init__(self, model, min_score):
        super().__init__(batch_size=256)  # texts are far quicker together than one by one
        self.model, self.min_score = model, min_score

    def filter(self, doc):
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch):
        scores = model_at(self.model).predict([doc.text for doc in batch])
        for doc, score in zip(batch, scores, strict=True):
            doc.metadata["score"] = score
        return [score >= self.min_score for score in scores]


if __name__ == "__main__":
    model, shards, kept, min_score = sys.argv[1:]
    Path(kept).mkdir(parents=True, exist_ok=True)
    # With an earlier run's logs, datatrove would skip every task, whatever the threshold was.
    with TemporaryDirectory(dir=Path(kept).resolve().parent) as work:
        writer = JsonlWriter(f"{work}/kept")
        steps = [JsonlReader(shards), ScoreFilter(model, float(min_score)), writer]
        LocalPipelineExecutor(steps, tasks=2, logging_dir=f"{work}/logs").run()
        # A task that keeps nothing writes no file, so the earlier ones are not simply replaced.
        for earlier in Path(kept).glob("[0-9]" * 5 + ".jsonl.gz"):
            earlier.unlink()
        for new in Path(work).glob("kept/*"):
            new.rename(Path(kept, new.name))
