"""The default encoder, frozen, on onnxruntime: all-MiniLM-L6-v2 with weights of one byte."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from tiercnn.arrays import Floats, unit_length
from tiercnn.errors import Progress, TiercnnError, needs_extra
from tiercnn.hub import download
from tiercnn.ops.threads import Pool
from tiercnn.teachers.models import Vectors, batches, in_order
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.transformer import definition_in

_REPOSITORY, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_START, _END, _MOST_TOKENS = 101, 102, 256  # [CLS], [SEP], and the model's max_seq_length
_TOKENS_A_BATCH, _BATCHES_A_ROUND = 384, 32
_REMEDY = "With no network at all, use --vectors random."


class OnnxEncoder:
    def __init__(self, threads: int) -> None:
        # onnxruntime reports to its maker from its import onward, unless this is set before.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        with needs_extra("teacher"):
            import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the caller has imported it already
        tokenizer = download(_REPOSITORY, "tokenizer.json", _REVISION, _REMEDY)
        graph = download(_REPOSITORY, "onnx/model_quantized.onnx", _REVISION, _REMEDY)
        # A batch stays on one thread, so that the number of threads cannot change a result.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, self._pool = 1, Pool(threads)
        try:
            self._tokenizer = Tokenizer(definition_in(tokenizer))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no common class
            raise TiercnnError(
                f"Cannot load {graph}: {error}. Delete it, and try again."
            ) from error

    def __call__(self, texts: Sequence[str], progress: Progress) -> Vectors:
        tokens, offsets = self._tokenizer.encode(texts)
        rows = [[_START, *x[: _MOST_TOKENS - 2], _END] for x in np.split(tokens, offsets[1:-1])]
        groups, parts = batches(list(map(len, rows)), _TOKENS_A_BATCH), []
        tasks = [partial(self._batch, [rows[row] for row in group]) for group in groups]
        for first in range(0, len(tasks), _BATCHES_A_ROUND):
            parts += self._pool.run(tasks[first : first + _BATCHES_A_ROUND])
            progress(len(parts), len(tasks))
        both = in_order(groups, parts)
        return Vectors(whole=unit_length(both[:, 0]), first=unit_length(both[:, 1]))

    def _batch(self, rows: list[list[int]]) -> Floats:
        """(rows, 2, depth): the sum of the tokens' vectors, and the vector after [CLS]."""
        width = max(map(len, rows))
        ids = np.array([row + [0] * (width - len(row)) for row in rows], np.int64)
        mask = (np.arange(width) < np.array([[len(row)] for row in rows])).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, inputs)[0]
        return np.stack([(states * mask[..., None].astype("f4")).sum(axis=1), states[:, 1]], axis=1)
