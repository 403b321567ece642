"""The two-tier recipe of Chen et al., its other readings, and its vectors as features."""

import json
from pathlib import Path
from typing import Any

import harness
import numpy as np
from harness import (
    RESULTS,
    Labelled,
    data,
    files,
    labelled,
    main,
    measure,
    measure_groups,
    percent,
    print_table,
    rows,
    split,
)
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from tokenizers import Tokenizer

from tiercnn import load

SETS = "amazon", "dbpedia"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PATIENCE = 3  # epochs without a better validation score
PRETRAINING_EPOCHS = 3

# A row's sentence tier (its word vectors, and its labels on Amazon), and its settings.
ROWS: dict[str, tuple[tuple[str, str] | None, dict[str, Any]]] = {
    "the paper's recipe: frozen, LIBLINEAR": (("word2vec", "sst2"), {"recipe": "chen"}),
    "frozen, the network's own softmax": (
        ("word2vec", "sst2"),
        {"recipe": "chen", "classifier": "softmax"},
    ),
    "sentence vectors tuned": (
        ("word2vec", "sst2"),
        {"recipe": "chen", "sentence_training": "vectors"},
    ),
    "frozen, from five SST classes": (("word2vec", "sst1"), {"recipe": "chen"}),
    "pretrained, then fine-tuned": (("word2vec", "sst2"), {}),
    "CBOW vectors trained here, frozen": (("cbow", "sst2"), {"recipe": "chen"}),
    "the default recipe": (None, {}),
}


def tiercnn(*arguments: object) -> str:
    return harness.tiercnn(*arguments, "--threads", 1)


def train(
    command: str, inputs: list[Path], name: str, settings: dict[str, Any], *flags: object
) -> Path:
    model, config = RESULTS / f"{name}.tiercnn", RESULTS / f"{name}.toml"
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    tiercnn(command, *inputs, "-o", model, "--config", config, "--resume", *flags)
    return model


def sentence_tier(name: str, vectors: str, task: str) -> str:
    """Steps 1 and 2: SST for sentiment, and WordNet for topics."""
    path = files("vectors", "googlenews")[0]
    if vectors == "cbow":
        path = RESULTS / f"cbow-{name}.bin"
        tiercnn(
            "vectors", "train", *files(name, "train"), data("wordnet"), "-o", path, "--epochs", 10
        )
    settings = {"recipe": "kim", "vectors": str(path), "patience": PATIENCE}
    if vectors == "cbow":  # they come several times as long as the recipe expects
        settings["vector_norm"] = 2.5
    model = f"sentences-{name}-{vectors}-{task}"
    if name == "dbpedia":
        return train(
            "pretrain", [data("wordnet")], model, settings, "--epochs", PRETRAINING_EPOCHS
        ).name
    flags = "--format", f"{task}-phrases", "--valid", data("sst/dev.txt.gz")
    return train("train", [data("sst/train.txt.gz")], model, settings, *flags).name


def chen_run(name: str, tier: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    """Steps 3 and 4."""
    model_name = "-".join([name, Path(tier or "default").stem, *settings.values()])
    if settings.get("recipe") == "chen":
        settings = settings | {"patience": PATIENCE}
    flags = ["--sentence-tier", RESULTS / tier] if tier else []
    model = train("train", files(name, "train"), model_name, settings, *flags)
    scores = json.loads(tiercnn("evaluate", model, *files(name, "test"), "--json"))
    return {"accuracy": scores["accuracy"], "model": model.name}


def trained(titles: list[str]) -> dict[tuple[str, str], dict[str, Any]]:
    wanted = {
        (title, name): ROWS[title]
        for title in titles
        for name in SETS
        if name == "amazon" or "SST" not in title
    }
    tier_jobs = sorted({(name, *tier) for (_, name), (tier, _) in wanted.items() if tier})
    tiers = dict(zip(tier_jobs, measure(sentence_tier, tier_jobs), strict=True))
    jobs = [
        (name, tier and tiers[name, *tier], settings)
        for (_, name), (tier, settings) in wanted.items()
    ]
    return dict(zip(wanted, measure(chen_run, jobs), strict=True))


def recipes() -> None:
    """Test accuracy in %, seed 0."""
    found = {key: percent([result["accuracy"]]) for key, result in trained(list(ROWS)).items()}
    print_table(
        ["", *SETS], [[title, *(found.get((title, n), "") for n in SETS)] for title in ROWS]
    )


def averaged_tokens(texts: list[str]) -> np.ndarray:
    """The mean of the default token vectors, centred as tiercnn centres them."""
    with safe_open(hf_hub_download(MINILM, "model.safetensors"), "np") as file:
        matrix = file.get_tensor("embeddings.word_embeddings.weight")
    matrix = matrix - matrix.mean(axis=0)
    definition = json.loads(Path(hf_hub_download(MINILM, "tokenizer.json")).read_bytes())
    tokenizer = Tokenizer.from_str(json.dumps(definition | {"padding": None, "truncation": None}))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    encodings = (tokenizer.encode(text, add_special_tokens=False) for text in texts)
    return np.array([matrix[each.ids or [0]].mean(axis=0) for each in encodings])


def task(name: str) -> tuple[Labelled, Labelled]:
    if name == "trec":
        return labelled("sentences/trec.train.txt.gz"), labelled("sentences/trec.test.txt.gz")
    if name == "mr":
        everything = labelled("sentences/mr.txt.gz")
        parts = train_test_split(range(len(everything[0])), test_size=0.2, random_state=0)
        return rows(everything, parts[0]), rows(everything, parts[1])
    return split(name, "train"), split(name, "test")


def neighbor_accuracy(model: str | None, name: str) -> float:
    embed = load(RESULTS / model, threads=1).embed if model else averaged_tokens
    known, tested = task(name)
    voters = KNeighborsClassifier(10, metric="cosine").fit(embed(known[0]), known[1])
    return float(voters.score(embed(tested[0]), tested[1]))


def features() -> None:
    """Test accuracy in % of the 10 nearest training rows by cosine, by the vectors used."""
    titles = {"the default recipe": "default", "the paper's recipe: frozen, LIBLINEAR": "chen"}
    models: dict[str, str | None] = {
        f"{name} model, {titles[title]} recipe": result["model"]
        for (title, name), result in trained(list(titles)).items()
    }
    models["averaged token vectors"] = None
    tasks = "amazon", "dbpedia", "mr", "trec"
    found = measure_groups(
        neighbor_accuracy, {k: [(m, t) for t in tasks] for k, m in models.items()}
    )
    print_table(
        ["vectors", *tasks], [[k, *(percent([x]) for x in row)] for k, row in found.items()]
    )


if __name__ == "__main__":
    main(recipes, features)
