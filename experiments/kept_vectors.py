"""Draws share most of their texts, so each is encoded once and kept beside the results."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from unittest import mock

import numpy as np
from harness import RESULTS

from tiercnn.teachers import choice
from tiercnn.teachers.bert import Bert
from tiercnn.teachers.models import Vectors

_encode = Bert.__call__


def _remembering(encoder: Bert, texts: list[str], progress: object) -> Vectors:
    RESULTS.mkdir(parents=True, exist_ok=True)
    path = RESULTS / f"vectors-{encoder._files.weights.parent.name}.sqlite"  # by its revision
    with closing(sqlite3.connect(path, timeout=600, isolation_level=None)) as kept:
        kept.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
        query = "SELECT vector FROM vectors WHERE text = ?"
        found = {text: kept.execute(query, [text]).fetchone() for text in texts}
        if new := [text for text, row in found.items() if row is None]:
            vectors = np.stack(_encode(encoder, new, progress), axis=1)
            found |= {text: [each.tobytes()] for text, each in zip(new, vectors, strict=True)}
            kept.execute("BEGIN IMMEDIATE")
            kept.executemany("REPLACE INTO vectors VALUES (?, ?)", ((x, *found[x]) for x in new))
            kept.execute("COMMIT")
    both = np.frombuffer(b"".join(found[text][0] for text in texts), np.float32)
    return Vectors(*both.reshape(len(texts), 2, -1).transpose(1, 0, 2))


@contextmanager
def teaching(with_extra: bool = False) -> Iterator[None]:
    """With kept vectors, and as in the base install unless `with_extra`."""
    assert not with_extra or choice.has_extra(), 'pip install "tiercnn[teacher]"'
    with (
        mock.patch.object(choice, "has_extra", return_value=with_extra),
        mock.patch.object(Bert, "__call__", _remembering),
    ):
        yield
