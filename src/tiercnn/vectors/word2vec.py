"""Training word vectors on raw text, with gensim."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from tiercnn.errors import TiercnnError, announce, counted, needs_extra
from tiercnn.text.words import WordRules, WordSplitter
from tiercnn.vectors.files import write_vector_file

_LONGEST_LINE = 10_000  # words; gensim drops what lies beyond


def train_word_vectors(
    texts: Iterable[str], output: Path, lowercase: bool, options: dict[str, int]
) -> None:
    """Train with hierarchical softmax and gensim's `options`. Only one worker is repeatable."""
    with needs_extra("vectors"):
        from gensim.models import Word2Vec
        from gensim.models.word2vec import LineSentence

    split = WordSplitter(WordRules(lowercase))
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".words-") as folder:
        corpus = Path(folder, "words.txt")
        with corpus.open("w", encoding="utf-8") as file:
            for words in map(split, texts):
                for start in range(0, len(words), _LONGEST_LINE):
                    print(" ".join(words[start : start + _LONGEST_LINE]), file=file)
        model = Word2Vec(**options, hs=1, negative=0)
        # gensim's own reader scales with the threads, but on Windows opens only ASCII paths.
        source = {"corpus_file": str(corpus)}
        if not str(corpus).isascii():
            source = {"corpus_iterable": LineSentence(corpus.absolute())}
        if corpus.stat().st_size:
            model.build_vocab(**source)
        if len(model.wv) < 2:
            raise TiercnnError(
                f"Fewer than two words occur {model.min_count} times. Give more text, or lower "
                "--min-count."
            )
        total = model.corpus_total_words
        announce(f"Training {counted(len(model.wv), 'vector')} on {counted(total, 'word')}.")
        model.train(**source, total_words=total, epochs=model.epochs)
    write_vector_file(output, model.wv.index_to_key, model.wv.vectors)
