"""The papers' comparison systems beside tiercnn's recipes. Fills docs/papers.md's tables."""

import gzip
import os
import pickle
import re
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import chen
import kim
import torch
from harness import (
    RESULTS,
    Labelled,
    data,
    files,
    labelled,
    markdown_table,
    measure,
    percent,
    rows,
    split,
)
from rivals.averaged_vectors import AveragedVectors
from rivals.bag_of_centroids import BagOfCentroids
from rivals.bag_of_words import BagOfWords
from rivals.bilstm import BiLstm
from rivals.char_convnet import LARGE, CharConvNet
from rivals.dcnn import Dcnn
from rivals.interface import System, accuracy
from rivals.linear import Linear
from rivals.ours import Recipe
from rivals.paragraph_vectors import ParagraphVectors
from rivals.rntn import FIVE_CLASSES, TWO_CLASSES, Rntn
from rivals.thesaurus import Thesaurus
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

PAGE = Path(__file__).parent.parent / "docs/papers.md"
TITLES = {
    "amazon": "Amazon",
    "dbpedia": "DBpedia",
    "sst2": "SST-2",
    "sst1": "SST-1",
    "trec": "TREC",
}
DOCUMENTS, SENTENCES, TREES = ("amazon", "dbpedia"), ("sst2", "sst1", "trec"), ("sst2", "sst1")
GRADES = {"sst1": FIVE_CLASSES, "sst2": TWO_CLASSES}
PUBLISHED = {
    "tiercnn, kim": {"sst1": 48.0, "sst2": 87.2, "trec": 93.6},
    "RNTN": {"sst1": 45.7, "sst2": 85.4},
    "DCNN": {"sst1": 48.5, "sst2": 86.8, "trec": 93.0},
}
LARGE_CONVNET = "large character ConvNet, with or without thesaurus"
DEFAULT = "tiercnn, default"
SMALL_BATCH = 16


def word2vec() -> Path:
    return files("vectors", "googlenews")[0]


def chen_recipe(name: str) -> System:
    tier = RESULTS / chen.sentence_tier(name, "word2vec", "sst2")
    return Recipe(recipe="chen", sentence_tier=tier, patience=chen.PATIENCE)


def kim_recipe(name: str) -> System:
    return Recipe(recipe="kim", vectors=word2vec(), lowercase=name != "trec", patience=kim.PATIENCE)


def dcnn(name: str) -> System:
    """The paper has a shape for each set. For TREC it starts from pretrained vectors."""
    if name == "trec":
        return Dcnn(dimensions=32, layers=[(8, 5)], vectors=word2vec(), epochs=30, patience=40)
    return Dcnn(layers=[(10, 6), (7, 12)], top_k=5) if name == "sst1" else Dcnn()


SYSTEMS: dict[str, tuple[tuple[str, ...], Callable[[str], System]]] = {
    DEFAULT: (DOCUMENTS + SENTENCES, lambda _: Recipe()),
    "tiercnn, chen": (DOCUMENTS, chen_recipe),
    "tiercnn, kim": (SENTENCES, kim_recipe),
    "bag of words": (DOCUMENTS + SENTENCES, lambda _: BagOfWords()),
    "bag of centroids": (DOCUMENTS, lambda _: BagOfCentroids(word2vec())),
    "averaged word vectors": (DOCUMENTS + SENTENCES, lambda _: AveragedVectors(word2vec())),
    "paragraph vectors": (DOCUMENTS + SENTENCES, lambda _: ParagraphVectors()),
    "small character ConvNet": (DOCUMENTS, lambda _: CharConvNet()),
    "small character ConvNet, thesaurus": (
        DOCUMENTS,
        lambda _: CharConvNet(thesaurus=Thesaurus(data("wordnet"))),
    ),
    "RNTN": (TREES, lambda name: Rntn(label_of=GRADES[name])),
    "DCNN": (SENTENCES, dcnn),
    "BiLSTM": (SENTENCES, lambda _: BiLstm(vectors=word2vec())),
}


def trees(name: str, part: str) -> Labelled:
    """A tree that SST-2 drops is still learnt from, as its phrases are by the other systems."""
    lines = gzip.decompress(data(f"sst/{part}.txt.gz").read_bytes()).decode().splitlines()
    lines = [line for line in lines if part == "train" or line[1] in GRADES[name]]
    graded = [GRADES[name].get(line[1]) for line in lines]
    return lines if part == "train" else [re.sub(r"\(\d", "(2", line) for line in lines], graded


def parts(title: str, name: str) -> tuple[Labelled, Labelled, Labelled]:
    """Training, validation and test data: the same rows for every system."""
    if title == "RNTN":
        return trees(name, "train"), trees(name, "dev"), trees(name, "test")
    if name in DOCUMENTS:
        train, valid, test = split(name, "train"), None, split(name, "test")
    else:
        train, valid, test = kim.parts(name, 0)
    if valid is None:
        numbers = range(len(train[0]))
        kept, held = train_test_split(numbers, test_size=0.1, stratify=train[1], random_state=0)
        train, valid = rows(train, kept), rows(train, held)
    return train, valid, test


def on_one_thread() -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # decayed weights would otherwise slow everything down


def cpu_seconds() -> float:
    return sum(os.times()[:4])  # with that of child processes


def kept_at(title: str, name: str) -> Path:
    return RESULTS / f"{re.sub('[^a-z]+', '-', title.lower())}-{name}.pickle"


def trained_system(title: str, name: str) -> dict[str, Any]:
    on_one_thread()
    train, valid, test = parts(title, name)
    began = cpu_seconds()
    system = SYSTEMS[title][1](name)
    fit = system.fit(train, valid)
    if isinstance(system, Linear) and name in TREES:
        # Most phrases are short and neutral, which can mislead a classifier of fixed features.
        other = SYSTEMS[title][1](name)
        other.fit(labelled("sst/train.txt.gz", format=name), valid)
        system = max(system, other, key=lambda each: accuracy(each, valid))
    seconds = cpu_seconds() - began
    kept_at(title, name).write_bytes(pickle.dumps(system))
    return asdict(fit) | {"accuracy": accuracy(system, test), "seconds": seconds}


def large_convnet(name: str) -> dict[str, Any]:
    """It is too slow to train here, so it only shows that it can fit one small batch."""
    on_one_thread()
    train = parts(LARGE_CONVNET, name)[0]
    system = CharConvNet(**LARGE, batch_size=SMALL_BATCH, learning_rate=2e-4)
    system.start(train)
    # Rows of middling length, so that the speed holds for an epoch.
    by_length = sorted(range(len(train[0])), key=lambda row: len(train[0][row]))
    texts, labels = batch = rows(train, by_length[len(by_length) // 2 :][:SMALL_BATCH])
    optimizer, items, seconds = system.optimizer(), [system.encode(text) for text in texts], []
    while len(seconds) < 100 and (len(seconds) % 5 or accuracy(system, batch) < 1):
        began = cpu_seconds()
        system.step(optimizer, items, labels)
        seconds.append(cpu_seconds() - began)
    kept_at(LARGE_CONVNET, name).write_bytes(pickle.dumps(system))
    return {
        "parameters": sum(weights.numel() for weights in system.network.parameters()),
        "steps": len(seconds),
        "batch_accuracy": accuracy(system, batch),
        "epoch_seconds": min(seconds) * len(train[0]) / SMALL_BATCH,
    }


def prediction_speeds(name: str, titles: list[str]) -> list[float]:
    """Texts a second, one system after another, on test texts that it has not met."""
    on_one_thread()
    speeds = []
    for title in titles:
        system = pickle.loads(kept_at(title, name).read_bytes())
        _, (warm_up, _), (texts, _) = parts(title, name)
        began = time.perf_counter()
        while warm_up and time.perf_counter() - began < 2:
            system.predict(warm_up[:20])
            warm_up = warm_up[20:]
        began, done = time.perf_counter(), 0
        while done < len(texts) and time.perf_counter() - began < 5:
            done += len(system.predict(texts[done : done + 500]))
        speeds.append(done / (time.perf_counter() - began))
    return speeds


def table(name: str, results: dict[str, dict[str, Any]]) -> str:
    titles = [*results, LARGE_CONVNET] if name in DOCUMENTS else list(results)
    speeds = measure(prediction_speeds, [(name, titles)])[0]
    lines = []
    for title, speed in zip(titles, speeds, strict=True):
        score = gap = minutes = "not run"
        if result := results.get(title):
            score, minutes = percent([result["accuracy"]]), f"{result['seconds'] / 60:.1f}"
            gap = f"{100 * (result['accuracy'] - results[DEFAULT]['accuracy']):+.1f}"
            if title == DEFAULT:
                score = "[its page](accuracy.md)"
            if published := PUBLISHED.get(title, {}).get(name):
                score += f" ({published})"
            if result["cut_short"]:
                minutes += f", cut short at {result['curve'][-1][0]:.1f} epochs"
        shown = f"{float(f'{speed:.3g}'):,.0f}", f"{speed / speeds[0]:.2g}"
        lines.append([title, score, gap, minutes, *shown])
    headings = [TITLES[name], "accuracy", "from the default", "training, CPU minutes"]
    return markdown_table([*headings, "texts a second", "ratio"], lines)


def large_convnet_table() -> str:
    found = measure(large_convnet, [(name,) for name in DOCUMENTS])
    lines = [
        [
            TITLES[name],
            f"{result['parameters']:,}",
            f"{result['batch_accuracy']:.0%} after {result['steps']} steps",
            f"{result['epoch_seconds'] / 60:.0f}",
        ]
        for name, result in zip(DOCUMENTS, found, strict=True)
    ]
    headings = ["", "parameters", f"accuracy on its {SMALL_BATCH} texts", "CPU minutes an epoch"]
    return markdown_table(headings, lines)


def filled(page: str, tables: dict[str, str]) -> str:
    """Each table takes the place of the one that follows `<!-- its name -->`."""
    return re.sub(
        r"<!-- (\w+) -->\n(?:\|.*\n)*",
        lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}",
        page,
    )


def main() -> None:
    jobs = [(title, name) for title, (names, _) in SYSTEMS.items() for name in names]
    found = dict(zip(jobs, measure(trained_system, jobs), strict=True))
    tables = {"large": large_convnet_table()}
    for name in TITLES:  # all training is over, so nothing runs beside the timings
        tables[name] = table(name, {title: x for (title, on), x in found.items() if on == name})
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), tables), encoding="utf-8")
    print(*tables.values(), sep="\n")


if __name__ == "__main__":
    main()
