"""Made-up data and small helpers that several test files share."""

import csv
import io
import random
import re
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

from tiercnn import TextClassifier
from tiercnn.arrays import offsets_of
from tiercnn.inference.table import table_scales
from tiercnn.network.architecture import Architecture, TierShape
from tiercnn.network.model import Network, initial_parameters
from tiercnn.ops.cpu import CpuOps
from tiercnn.readers import Layout
from tiercnn.storage.model_file import TOKEN_KINDS, Manifest, StoredModel
from tiercnn.text.boundaries import token_kinds
from tiercnn.text.sentences import each_sentence, well_formed
from tiercnn.text.tokenizer import library_tokenizer
from tiercnn.text.words import WordRules

ROOT = Path(__file__).parent.parent
FIXTURES = Path(__file__).parent / "fixtures"
TIERCNN = [sys.executable, "-m", "tiercnn"]

SMALL = {"dimensions": 24, "filters": 20, "paragraph_filters": 12, "learning_rate": 0.01}
CUES = {
    "pear": ["juicy", "ripe", "orchard", "green"],
    "apple": ["crisp", "cider", "red", "core"],
    "mango": ["tropical", "golden", "smoothie", "stone"],
    "plum": ["purple", "jam", "prune", "tart"],
}
FILLER = ["the", "one", "was", "very", "and", "it", "today", "we", "had", "some", "with", "lunch"]
MARKUP = '"></title></svg><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}'

_PIECES = [
    "ripe",
    "Pear",
    "It was",
    ". ",
    "!",
    ",",
    " ",
    "\n\n",
    "\xa0",
    "\ud800",
    "很",
    "😀",
    "\x1c",
]
any_text = st.text(max_size=40) | st.lists(st.sampled_from(_PIECES), max_size=20).map("".join)
MARKS = [
    "ripe ",
    "a",
    "Mr",
    "no",
    "3",
    ".",
    ".",
    "!",
    ",",
    '"',
    ")",
    " ",
    "\n",
    "\n\n",
    "\r\n \r\n",
]
punctuated = st.lists(st.sampled_from(MARKS), max_size=30).map("".join)
seeds = st.integers(0, 2**32 - 1)
item_lengths = st.lists(st.integers(0, 9), min_size=1, max_size=6)
filter_widths = st.lists(st.integers(1, 5), min_size=1, max_size=3)


def fruit_text(labels, rng):
    """Two sentences of filler, in which each label has two cue words."""
    sentences = []
    for _ in range(2):
        words = rng.choices(FILLER, k=rng.randint(3, 7)) + [rng.choice(CUES[x]) for x in labels]
        rng.shuffle(words)
        sentences.append(" ".join(words).capitalize() + ".")
    return " ".join(sentences)


def fruit(rows, seed=0, names=("pear", "apple", "mango")):
    rng = random.Random(seed)
    labels = [names[row % len(names)] for row in range(rows)]
    return [fruit_text([label], rng) for label in labels], labels


def mixed_fruit(rows, seed=0):
    rng = random.Random(seed)
    labels = [sorted(rng.sample(sorted(CUES), rng.randint(0, 2))) for _ in range(rows)]
    return [fruit_text(row, rng) for row in labels], labels


def small_classifier(settings=None, **arguments):
    return TextClassifier(**{"vectors": "random", **arguments}, settings=SMALL | (settings or {}))


def ragged(lengths, rows, rng):
    """(index, offsets) of items of these lengths, drawn from `rows` vectors."""
    return rng.integers(0, rows, sum(lengths)).astype(np.int32), offsets_of(lengths)


def write_csv(path, header, *columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    return path


def write_small_config(path, **more):
    settings = {"vectors": "random", **SMALL, **more}
    path.write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return path


def devices():
    import torch  # here, since most tests need not wait for it

    return ["torch-cpu", *(x for x in ("cuda", "mps") if getattr(torch, x).is_available())]


def wait_for(found, process, seconds=200):
    """Poll until `found()` is true. Fails if the process ends first, or the time is up."""
    deadline = time.monotonic() + seconds
    while not (thing := found()):
        assert process.poll() is None, f"it ended first: {process.stderr and process.stderr.read()}"
        assert time.monotonic() < deadline, f"nothing after {seconds} s"
        time.sleep(0.02)
    return thing


@contextmanager
def serving(arguments, log):
    """The address of the server that these arguments start."""
    command = [*TIERCNN, *arguments]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            wait_for(lambda: log.read_text().endswith("\n"), process)
            yield re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]
        finally:
            process.terminate()


def python(code, *arguments, **options):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def onnx_outputs(graph, texts, name="probabilities"):
    """As any client gets them: tokenise, and run. For sentencex, it marks the boundaries."""
    import onnxruntime

    session = onnxruntime.InferenceSession(graph)
    about, texts = session.get_modelmeta().custom_metadata_map, list(map(well_formed, texts))
    if about["boundaries"] == "sentencex" and "\\u2e3f" in about["tokenizer"]:
        texts = ["\u2e3f".join(each_sentence(x.strip(), about["language"])) for x in texts]
    encoded = library_tokenizer(about["tokenizer"]).encode_batch([x.strip() for x in texts])
    feed = {"input_ids": [x.ids for x in encoded]}
    feed["attention_mask"] = [x.attention_mask for x in encoded]
    shape = len(texts), len(encoded[0].ids) if texts else 0
    return session.run([name], {k: np.array(x, "i8").reshape(shape) for k, x in feed.items()})[0]


def tier_shapes(activations=("relu", "tanh", "hard-tanh")):
    sizes = filter_widths.map(tuple), st.integers(1, 20)
    return st.lists(
        st.builds(TierShape, *sizes, st.sampled_from(activations)), min_size=1, max_size=2
    )


def random_model(shapes, seed, task="single-label", boundaries=None):
    """Untrained, with three labels and biases that are not zero. Odd seeds use sentencex."""
    rng, architecture = np.random.default_rng(seed), Architecture.of(shapes)
    tensors = {
        name: (2 * weights + rng.normal(0, 0.1, weights.shape)).astype(np.float32)
        for name, weights in initial_parameters(architecture, 6, 3, rng).items()
    }
    words = ["ripe", "pear", "it", "was", ",", "!", "很", "a", ".", '"', ")", "3", "no", "mr"]
    vectors = rng.standard_normal((len(words) + 1, 6)).astype(np.float16)
    has_rule = (boundaries or ("rule", "sentencex")[seed % 2]) == "rule"
    definition = WordRules(stops=has_rule).definition(words)
    if has_rule:
        tensors[TOKEN_KINDS] = token_kinds(definition, len(vectors))
    tensors |= {
        "tokenizer": np.frombuffer(definition.encode(), np.uint8),
        "words.vectors": vectors,
        "table.scales": table_scales(CpuOps(), vectors, tensors, architecture.bottom),
    }
    return StoredModel(Manifest(task, ["a", "b", "c"], shapes, "en", temperature=0.7), tensors)


def float_logits(stored, texts):
    """From the network that training runs, without the integer table."""
    documents = stored.encoder().for_tiers(texts, len(stored.manifest.tiers))
    network = Network(CpuOps(), stored.architecture)
    return network.forward(stored.tensors, stored.word_vectors.astype(np.float32), documents)[0]


def ods(rows, gap=0):
    """The bytes of an OpenDocument sheet, with `gap` empty rows and cells before its last cell."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = ["".join(map(cell.format, row)) for row in rows]
    body = [f"<table:table-row>{line}</table:table-row>" for line in lines]
    if gap:
        empty = f'<table:table-cell table:number-columns-repeated="{min(gap, 16_000)}"/>'
        body.append(
            f'<table:table-row table:number-rows-repeated="{gap}">{empty}</table:table-row>'
        )
        body.append(f"<table:table-row>{empty}{cell.format('far')}</table:table-row>")
    sheet = f'<table:table table:name="Data">{"".join(body)}</table:table>'
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content>{sheet}</office:document-content>"
        )
    return out.getvalue()


def stored_layout(content):
    return Layout.of(SimpleNamespace(layout=content, labels=[], task="classification"))
