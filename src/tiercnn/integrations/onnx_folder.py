"""A folder with a model's ONNX graph, and all else that a client in another language needs."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Template

from tiercnn import __version__
from tiercnn.errors import TiercnnError
from tiercnn.inference.model import Model, label_name, outputs_of, stored_of
from tiercnn.integrations.onnx_graph import onnx_bytes
from tiercnn.integrations.onnx_sentences import BREAK_MARK, client_tokenizer
from tiercnn.storage.output_file import new_folder, replacing
from tiercnn.text.sentences import each_sentence
from tiercnn.text.tokenizer import library_tokenizer

# They are the project's own, so the folder shows nothing of the training data.
_CHECKS = (
    "My parcel is a week late. Where is it?",
    'Refund\n\nDr. Lee paid $3.50, twice! She said "never again." (Really.)',
    "Très déçu, à éviter. 很好吃。",
    "",
)


def write_folder(model: Model, path: Path, overwrite: bool) -> int:
    """Returns the bytes that were written."""
    contents = _contents(model)
    if not path.is_dir():
        with new_folder(path) as folder:
            _write(folder, contents)
    elif (taken := [name for name in contents if (path / name).exists()]) and not overwrite:
        raise TiercnnError(
            f"{path} holds {taken[0]} already. Choose another folder, or give --overwrite."
        )
    else:
        _write(path, contents)
    return sum(map(len, contents.values()))


def _write(folder: Path, contents: dict[str, bytes]) -> None:
    for name, content in contents.items():
        with replacing(folder / name) as file:
            file.write(content)


def _contents(model: Model) -> dict[str, bytes]:
    stored, labels = stored_of(model), model.labels
    manifest, tokenizer = stored.manifest, client_tokenizer(stored)
    is_marked = len(manifest.tiers) > 1 and stored.boundaries == "sentencex"
    config = {
        "model_type": "tiercnn",
        "tiercnn_version": __version__,
        "task": manifest.task,
        "id2label": dict(enumerate(map(label_name, manifest.labels))),
        "label2id": {label_name(label): number for number, label in enumerate(manifest.labels)},
        "thresholds": manifest.thresholds,
        "client_marks_sentences": is_marked,
        "sentence_mark": BREAK_MARK,
        "language": manifest.language,
        "checksum": stored.checksum(),
    }
    definition = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    encode, output, checks = (
        library_tokenizer(definition).encode,
        "probabilities" if labels else "score",
        [],
    )
    for text, expected in zip(_CHECKS, outputs_of(model, _CHECKS).tolist(), strict=True):
        marked = BREAK_MARK.join(each_sentence(text, manifest.language)) if is_marked else text
        checks.append({"text": marked, "input_ids": encode(marked).ids, output: expected})
    card = files(__package__).joinpath("model_card.md").read_text(encoding="utf-8")
    shown = {"config": config, "output": output, "vectors": manifest.settings.get("vectors", "")}
    return {
        "model.onnx": onnx_bytes(stored, alone=False),
        "tokenizer.json": definition.encode(),
        "tokenizer_config.json": _json(
            {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "pad_token": tokenizer["padding"]["pad_token"],
            }
        ),
        "config.json": _json(config),
        "expected.json": _json(checks),
        "README.md": Template(card, trim_blocks=True, keep_trailing_newline=True)
        .render(shown)
        .encode(),
    }


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
