"""A task that needs no labels: telling real sentences from ones with half their words replaced."""

from pathlib import Path
from typing import Unpack

import numpy as np

from tiercnn.api.options import Options, Source, checked_output, file_names, split_options
from tiercnn.api.rows import Reader
from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, progress_bar
from tiercnn.inference.model import Model
from tiercnn.randomness import Stream, generator
from tiercnn.readers.records import raw_texts, wordnet_files
from tiercnn.readers.sources.shards import Location
from tiercnn.settings.resolve import requested_settings
from tiercnn.tasks.examples import Examples
from tiercnn.text.corpus import TextSpool
from tiercnn.text.inputs import text_key
from tiercnn.text.sentences import each_sentence, well_formed
from tiercnn.text.words import spaced_words
from tiercnn.training import pipeline
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.checkpoints import work_folder

REAL, CORRUPTED = "real", "corrupted"

_POOL_WORDS = 1_000_000
_FEWEST_SENTENCES = 10


def pretrain(
    source: Source,
    output: Location,
    *,
    resume: bool = False,
    overwrite: bool = False,
    work_dir: Location | None = None,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Model:
    """Train a sentence tier on the raw text of `source`, save it as `output`, and return it.

    `resume`, `overwrite`, `work_dir`, `threads` and `options` are as for `train`.
    """
    (reading, chosen, named), files = split_options(options), file_names(source)
    path = checked_output(output, [files, *named])
    settings = requested_settings(chosen, pretraining=True)
    folder = Path(work_dir or f"{path}.work")
    with work_folder(folder, resume, overwrite) as work, Reader(reading, folder) as reader:
        sentences, owners = reader.spool(), bytearray()
        for name in files:
            is_gloss = wordnet_files(name)  # which counts as one sentence
            for text in raw_texts(name, reading):
                pieces = filter(str.strip, each_sentence(well_formed(text), settings.language))
                key = text_key(text)
                for piece in [text] if is_gloss else pieces:
                    sentences.append(piece)
                    owners += key
        keys = np.frombuffer(owners, np.uint64)
        examples = real_and_corrupted(sentences, keys, settings.seed, reader.spool())
        with progress_bar("Pretraining") as on_step:
            model = pipeline.train(Inputs(examples, settings, Run(threads, work, on_step)))
        model.save(path)
    return Model(model, threads)


def real_and_corrupted(sentences: TextSpool, owners: Array, seed: int, out: TextSpool) -> Examples:
    """Each sentence and a corrupted copy. Replacements follow the text's word frequencies."""
    if len(sentences) < _FEWEST_SENTENCES:
        raise TiercnnError(f"Pretraining needs many sentences, and there are {len(sentences)}.")
    rng = generator(seed, Stream.CORRUPTION)
    share = _POOL_WORDS / sum(len(spaced_words(sentence)) for sentence in sentences)
    pool = [word for text in sentences if rng.random() < share for word in spaced_words(text)]
    for sentence in sentences:
        words = spaced_words(sentence)
        out.append(" ".join(words))
        places = rng.permutation(len(words))[: (len(words) + 1) // 2]
        for place, drawn in zip(places, rng.integers(len(pool), size=len(places)), strict=True):
            words[place] = pool[drawn]
        out.append(" ".join(words))
    pairs = np.c_[owners, 0 * owners].ravel()  # a corrupted copy is nobody's text
    return Examples(out, [REAL, CORRUPTED] * len(sentences), owners=pairs)
