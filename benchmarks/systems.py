"""tiercnn and its peers behind one interface. Each imports its libraries only when it is used."""

import pickle
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

Predict = Callable[[list[str]], Sequence[str]]


class System:
    slow = False  # then it has no caches to warm, and is timed on fewer texts

    def prepare(self, scratch: Path) -> None:
        """Import and fetch what training starts from. This is not timed."""

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        raise NotImplementedError

    def load(self, folder: Path, threads: int) -> Predict:
        raise NotImplementedError


@dataclass
class Tiercnn(System):
    tiers: int | str = "auto"

    def prepare(self, scratch: Path) -> None:
        from tiercnn import TextClassifier

        TextClassifier(epochs=1, tiers=2).fit(["Good. Yes.", "Bad. No."] * 5, [1, 0] * 5)

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        from tiercnn import TextClassifier

        TextClassifier(tiers=self.tiers, n_jobs=threads).fit(texts, labels).save(folder / "model")

    def load(self, folder: Path, threads: int) -> Predict:
        from tiercnn import load

        return load(folder / "model", threads).predict


class FastText(System):
    @staticmethod
    def normalised(text: str) -> str:
        """As in fastText's tutorial. A regular expression would take four times as long."""
        text = text.lower().replace("\n", " ")
        for mark in ".!?,'/()\":;":
            text = text.replace(mark, f" {mark} ")
        return text

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        self.fitted(texts, labels, folder, thread=threads).save_model(str(folder / "model"))

    def fitted(self, texts: list[str], labels: list[str], folder: Path, **recipe: Any) -> Any:
        import fasttext

        lines = folder.with_suffix(".txt")
        with lines.open("w", encoding="utf-8") as file:
            for text, label in zip(texts, labels, strict=True):
                print(f"__label__{label} {self.normalised(text)}", file=file)
        usual = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "verbose": 0}
        return fasttext.train_supervised(str(lines), **usual | recipe)

    def load(self, folder: Path, threads: int) -> Predict:
        import fasttext

        model = fasttext.load_model(str(folder / "model"))
        return lambda texts: [
            best[0].removeprefix("__label__")
            for best in model.predict(list(map(self.normalised, texts)))[0]
        ]


class TunedFastText(FastText):
    """On shuffled rows. Each change is kept if it gains on a held-out tenth of them."""

    slow = True
    CHANGES = (
        {"wordNgrams": 1},
        {"wordNgrams": 3},
        {"lr": 1.0},
        {"lr": 0.2},
        {"epoch": 60},
        {"loss": "ova"},
        {"minn": 3, "maxn": 5},
    )

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        rows = random.Random(0).sample(list(zip(texts, labels, strict=True)), len(texts))
        texts, labels = map(list, zip(*rows, strict=True))
        held = len(texts) // 10

        def right(recipe: dict[str, Any]) -> int:
            try:
                model = self.fitted(texts[held:], labels[held:], folder, **recipe)
            except RuntimeError:  # it diverged
                return 0
            answers = model.predict(list(map(self.normalised, texts[:held])))[0]
            return sum(x[0] == f"__label__{y}" for x, y in zip(answers, labels, strict=False))

        best = right(recipe := {"thread": threads})
        for change in self.CHANGES:
            if (score := right(recipe | change)) > best:
                best, recipe = score, recipe | change
        self.fitted(texts, labels, folder, **recipe).save_model(str(folder / "model"))


@dataclass
class Tfidf(System):
    with_characters: bool = False
    slow = True

    def prepare(self, scratch: Path) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline, make_union
        from sklearn.svm import LinearSVC

        vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        if self.with_characters:
            parts = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
            vectorizer = make_union(vectorizer, parts)
        self._pipeline = make_pipeline(vectorizer, LinearSVC())

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        (folder / "model").write_bytes(pickle.dumps(self._pipeline.fit(texts, labels)))

    def load(self, folder: Path, threads: int) -> Predict:
        return pickle.loads((folder / "model").read_bytes()).predict


class Model2Vec(System):
    """Its classifier with its own defaults, on static vectors that it distils from MiniLM."""

    def prepare(self, scratch: Path) -> None:
        from model2vec import StaticModel
        from model2vec.train import StaticModelForClassification

        base = scratch / "distilled"
        if not base.exists():
            from model2vec.distill import distill

            distill(MINILM).save_pretrained(base)
        static = StaticModel.from_pretrained(base)
        self._classifier = StaticModelForClassification.from_static_model(model=static)

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        self._classifier.fit(texts, labels).to_pipeline().save_pretrained(str(folder))

    def load(self, folder: Path, threads: int) -> Predict:
        from model2vec.inference import StaticModelPipeline

        return StaticModelPipeline.from_pretrained(folder).predict


class PlainTorch(System):
    """The one-tier network with the default vectors, for as many epochs as fit in 60,000 texts."""

    slow = True

    def prepare(self, scratch: Path) -> None:
        import torch

        from tiercnn.settings.schema import Settings
        from tiercnn.vectors.transformer import from_hub

        torch.manual_seed(0)
        self._settings = Settings()
        self._words = from_hub(MINILM, self._settings.vector_norm)

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        import plain_torch
        import torch

        from tiercnn.settings.resolve import DataSize, resolved_settings

        names, definition = sorted(set(labels)), self._words.tokenizer_definition
        settings = resolved_settings(self._settings, DataSize(len(texts), len(names), len(names)))
        shape = settings.widths, settings.filters, len(names)
        network = plain_torch.PlainCnn(torch.tensor(self._words.vectors).float(), *shape)
        classes = torch.tensor(list(map(names.index, labels)))
        epochs = max(2, 60_000 // len(texts))
        plain_torch.train(network, self._encoder(definition)(texts), classes, epochs=epochs)
        torch.save((network, names, definition), folder / "model")

    def load(self, folder: Path, threads: int) -> Predict:
        import plain_torch
        import torch

        network, names, definition = torch.load(folder / "model", weights_only=False)
        encode = self._encoder(definition)
        return lambda texts: [names[i] for i in plain_torch.predict(network, encode(texts))]

    @staticmethod
    def _encoder(definition: str) -> Callable[[list[str]], list[Any]]:
        import tokenizers
        import torch

        encode = tokenizers.Tokenizer.from_str(definition).encode_batch
        return lambda texts: [
            torch.tensor(each.ids, dtype=torch.long) + 1
            for each in encode(texts, add_special_tokens=False)
        ]


class MiniLm(System):
    """All of the transformer, fine-tuned for one epoch in batches of 16."""

    slow = True

    def prepare(self, scratch: Path) -> None:
        from transformers import AutoModel, AutoTokenizer, set_seed

        set_seed(0)
        self._tokenizer = AutoTokenizer.from_pretrained(MINILM)
        self._encoder = AutoModel.from_pretrained(MINILM)

    def train(self, texts: list[str], labels: list[str], folder: Path, threads: int) -> None:
        import torch
        from transformers import get_linear_schedule_with_warmup

        names = sorted(set(labels))
        classes = torch.tensor(list(map(names.index, labels)))
        head = torch.nn.Linear(self._encoder.config.hidden_size, len(names))
        optimizer = torch.optim.AdamW(
            [{"params": self._encoder.parameters()}, {"params": head.parameters(), "lr": 5e-3}],
            lr=1e-4,
            fused=True,
        )
        batches = torch.randperm(len(texts)).split(16)
        schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
        self._encoder.train()
        for rows in batches:
            optimizer.zero_grad()
            logits = head(self._pooled([texts[row] for row in rows]))
            torch.nn.functional.cross_entropy(logits, classes[rows]).backward()
            optimizer.step()
            schedule.step()
        torch.save((self._tokenizer, self._encoder.eval(), head, names), folder / "model")

    def load(self, folder: Path, threads: int) -> Predict:
        import torch

        self._tokenizer, self._encoder, head, names = torch.load(
            folder / "model", weights_only=False
        )

        @torch.inference_mode()
        def predict(texts: list[str]) -> list[str]:
            by_length = torch.tensor(list(map(len, texts))).argsort()  # for less padding
            parts = [self._pooled([texts[row] for row in rows]) for rows in by_length.split(32)]
            return [names[i] for i in head(torch.cat(parts)).argmax(dim=1)[by_length.argsort()]]

        return predict

    def _pooled(self, texts: list[str]) -> Any:
        batch = self._tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        mask = batch["attention_mask"][..., None]
        return (self._encoder(**batch).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)


SYSTEMS: dict[str, System] = {
    "tiercnn": Tiercnn(),
    "tiercnn, one tier": Tiercnn(1),
    "fastText": FastText(),
    "fastText, tuned": TunedFastText(),
    "TF-IDF + LinearSVC": Tfidf(),
    "TF-IDF with characters": Tfidf(with_characters=True),
    "model2vec": Model2Vec(),
    "plain PyTorch": PlainTorch(),
    "MiniLM fine-tuned": MiniLm(),
}
