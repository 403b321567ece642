"""The sets and draws of the few-label experiments."""

import gzip
import re
from collections import Counter

import numpy as np
from defaults import train_and_test
from harness import Labelled, data, labelled, rows
from sklearn.model_selection import train_test_split

SETS = "banking77", "clinc150", "dbpedia", "trec", "cr", "amazon"  # those with a SetFit score
LANGUAGES = "french", "hindi", "arabic", "japanese"
CHOSEN_ON = *SETS, "mr", "emotions", "waimai", *LANGUAGES[:2]
KEPT_OUT = "subj", "mpqa", "sst2", *LANGUAGES[2:]  # of every choice

_EMOTIONS = "anger", "fear", "joy", "love", "sadness", "surprise"
_DEVELOPMENT_ROWS = 1000


def parts(name: str, development: bool = False) -> tuple[Labelled, Labelled]:
    """Training rows and scored rows. In development the latter are held out of the former."""
    if name in ("cr", "mr", "subj", "mpqa"):  # no test file
        train, scored = _split(labelled(f"sentences/{name}.txt.gz"), 0.2)
    elif name == "wordnet":
        train, scored = _split(_thousand_classes(), 0.15)
    elif name in LANGUAGES:
        train, scored = (labelled(f"sib200/{name}.{x}.csv.gz") for x in ("train", "test"))
    elif name in ("emotions", "sst2"):
        train, scored = map(_emotions if name == "emotions" else _sst2, ("train", "test"))
    else:
        train, scored = train_and_test(name)
    if development:
        train, scored = _split(train, min(_DEVELOPMENT_ROWS, len(train[0]) // 4))
    hidden = set(scored[0])  # a scored text is never trained on, even without its label
    return rows(train, (i for i, text in enumerate(train[0]) if text not in hidden)), scored


def draw(train: Labelled, per_class: int, seed: int) -> tuple[Labelled, Labelled]:
    """That many rows of each class, and all the others."""
    labels, rng = np.array(train[1]), np.random.default_rng(seed)
    chosen = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        chosen[rng.permutation(np.flatnonzero(labels == label))[:per_class]] = True
    return rows(train, np.flatnonzero(chosen)), rows(train, np.flatnonzero(~chosen))


def _emotions(part: str) -> Labelled:
    """The rows of GoEmotions that have one of six emotions, and no other label."""
    texts, labels = labelled(f"goemotions/{part}.tsv.gz", label_separator=",")
    names = data("goemotions/labels.txt").read_text().split()
    found = [",".join(names[int(x)] if str(x).isdigit() else x for x in row) for row in labels]
    return rows((texts, found), (i for i, name in enumerate(found) if name in _EMOTIONS))


def _thousand_classes() -> Labelled:
    """WordNet's nouns, each labelled by its hypernym's number: the commonest 1,000 of those."""
    with gzip.open(data("wordnet/data.noun.gz"), "rt", encoding="utf-8") as file:
        found = filter(None, (re.search(r" @i? (\d{8}) .*?\| (.*\S)", line) for line in file))
        labels, texts = zip(*(match.groups() for match in found), strict=True)
    kept = dict(Counter(labels).most_common(1000))
    return rows((texts, labels), (i for i, label in enumerate(labels) if label in kept))


def _sst2(part: str) -> Labelled:
    """Whole sentences that are not neutral, labelled 0 or 1."""
    with gzip.open(data(f"sst/{part}.txt.gz"), "rt", encoding="utf-8") as file:
        trees = [line for line in file if line[1] != "2"]
    texts = [" ".join(re.findall(r"\(\d ([^()]+)\)", tree)) for tree in trees]
    return texts, [str(int(tree[1] > "2")) for tree in trees]


def _split(examples: Labelled, size: float) -> tuple[Labelled, Labelled]:
    numbers = range(len(examples[0]))
    kept, held = train_test_split(numbers, test_size=size, stratify=examples[1], random_state=0)
    return rows(examples, sorted(kept)), rows(examples, sorted(held))
