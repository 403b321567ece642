"""Any encoder or sequence classifier from the hub or a folder, on PyTorch."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.arrays import Floats, unit_length
from tiercnn.errors import Progress, TiercnnError, listing, needs_extra, unwatched
from tiercnn.hub import cause_of
from tiercnn.teachers.encoder_files import PROMPTS, usual_prompt
from tiercnn.teachers.models import Classifier, Encode, Encoder, Vectors, batches, in_order
from tiercnn.teachers.texts import LONGEST_TEXT
from tiercnn.vectors.transformer import REVISIONS

with needs_extra("teacher"):
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES
    from transformers.utils.hub import cached_file

_CHARACTERS_A_BATCH, _TOKENS_A_BATCH = 4000, 1000
_TRIAL_TEXTS = "", "A short text.", "a, " * (LONGEST_TEXT // 3)
_RATE, _ROWS_A_STEP = 1e-4, 32
_TUNED_CHARACTERS = 400  # of a text in one step, which bounds its time and memory


def load(source: str, device: str, threads: int) -> Encoder | Classifier:
    """Never runs code that comes with a model."""
    revision, folder = REVISIONS.get(source), Path(source).expanduser()
    source = str(folder) if folder.is_dir() else source
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    run = partial(_running, device, threads)
    # Or transformers asks a service beside the hub to convert a model that has no safetensors.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        with run():
            config = transformers.AutoConfig.from_pretrained(source, **options)
            if any(x.endswith("ForSequenceClassification") for x in config.architectures or ()):
                return _classifier(source, config, options, device, run)
            _check_encoder(source, config, revision)
            return _encoder(source, options, device, run)
    except Exception as error:  # a model that does not suit may fail anywhere in the library
        raise TiercnnError(
            f"Cannot use {source} as a teacher: {cause_of(error)}. Name a sentence encoder or a "
            "sequence classifier on the hub or in a folder."
        ) from error


@contextmanager
def _running(device: str, threads: int) -> Iterator[None]:
    """Quietly, on these threads, and with the caller's random state left as it was."""
    logs = transformers.utils.logging
    before = torch.get_num_threads()
    had_bars, level = logs.is_progress_bar_enabled(), logs.get_verbosity()
    torch.set_num_threads(threads)
    logs.disable_progress_bar()
    logs.set_verbosity_error()
    try:
        kind = "cuda" if device == "cpu" else device
        with torch.random.fork_rng(devices=[] if device == "cpu" else None, device_type=kind):
            yield
    finally:
        torch.set_num_threads(before)
        logs.set_verbosity(level)
        if had_bars:
            logs.enable_progress_bar()


def _in_low_precision(model: Any) -> Any:
    """bfloat16 where the processor has instructions for it. Elsewhere it would be slower."""
    on = model.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=on)


def _check_encoder(source: str, config: Any, revision: str | None) -> None:
    missing_is_none = {
        "_raise_exceptions_for_missing_entries": False,
        "_raise_exceptions_for_connection_errors": False,
    }
    if path := cached_file(source, "modules.json", revision=revision, **missing_is_none):
        kinds = [module["type"] for module in json.loads(Path(path).read_text(encoding="utf-8"))]
        if not all(kind.startswith("sentence_transformers.") for kind in kinds):
            raise ValueError("it needs code of its own, which is never run")
    elif config.model_type not in MODEL_FOR_MASKED_LM_MAPPING_NAMES or config.is_encoder_decoder:
        raise ValueError(f"a {config.model_type} model is neither an encoder nor a classifier")


def _with_every_weight(kind: Any, source: str, options: dict[str, Any], unused: str = "") -> Any:
    """The library would fill in missing weights at random. The module `unused` may lack them."""
    model, report = kind.from_pretrained(source, output_loading_info=True, **options)
    if missing := sorted(x for x in report["missing_keys"] if unused not in x.split(".")):
        raise ValueError(f"its files lack the weights {listing(missing, 3)}")
    return model


def _fit_tokenizer(tokenizer: Any, model: Any) -> None:
    """Limit it to the model's positions, which its own files may not do."""
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # the library made up an empty one
        raise ValueError("it has no tokenizer files")
    positions = getattr(model.config, "max_position_embeddings", -1)  # XLNet's has no limit: -1
    for name, module in model.named_modules():
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None):
            positions -= module.padding_idx + 1  # RoBERTa's begin after that of its padding
    most = positions if positions > 0 else LONGEST_TEXT
    tokenizer.model_max_length = min(tokenizer.model_max_length, most)


def _encoder(source: str, options: dict[str, Any], device: str, run: Any) -> Encoder:
    model = SentenceTransformer(source, device=device, **options).float()
    model.prompts["query"] = model.prompts.get("query") or usual_prompt(source) or ""
    inner = model.transformers_model
    # sentence-transformers does not tell which weights it found, so they are read once more.
    _with_every_weight(type(inner), inner.name_or_path, options, unused="pooler")
    _fit_tokenizer(model.tokenizer, inner)
    model.tokenizer.padding_side = "right"  # on the left, it would move a text's positions
    _encode(model, run, _TRIAL_TEXTS, unwatched)
    return Encoder(source, [partial(_encode, model, run)], partial(_fine_tuned, model, run))


def _classifier(
    source: str, config: Any, options: dict[str, Any], device: str, run: Any
) -> Classifier:
    if config.num_labels < 2 or config.problem_type == "regression":
        raise ValueError("it is a regression model, which gives scores and not labels")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    model = _with_every_weight(transformers.AutoModelForSequenceClassification, source, options)
    _fit_tokenizer(tokenizer, model := model.float().to(device).eval())

    def logits(texts: Sequence[str], progress: Progress) -> Floats:
        """A batch has texts of one length, since models disagree on how and where to pad."""
        # A model with no special tokens needs some token to read.
        encoded = tokenizer([text.strip() or "." for text in texts], truncation=True)
        lengths, groups = list(map(len, encoded["input_ids"])), []
        most = 0 if getattr(config, "pad_token_id", None) is None else _TOKENS_A_BATCH  # GPT-2
        for group in batches(lengths, most):
            groups += [list(alike) for _, alike in groupby(group, lengths.__getitem__)]

        def batch(rows: list[int]) -> Any:
            inputs = {name: [column[row] for row in rows] for name, column in encoded.items()}
            return model(**{k: torch.tensor(x, device=device) for k, x in inputs.items()}).logits

        return _mapped(model, run, batch, groups, progress)

    logits(_TRIAL_TEXTS, unwatched)
    labels = [str(config.id2label[number]) for number in range(config.num_labels)]
    return Classifier(source, labels, config.problem_type == "multi_label_classification", logits)


def _mapped(
    model: Any,
    run: Any,
    batch: Callable[[list[int]], Any],
    groups: list[list[int]],
    progress: Progress,
) -> Floats:
    parts = []
    with run(), torch.no_grad(), _in_low_precision(model):
        for group in groups:
            parts.append(batch(group).float().cpu().numpy())
            progress(len(parts), len(groups))
    return in_order(groups, parts)


def _forward(model: Any, texts: list[str]) -> Any:
    """The model's own prompt, length limit and pooling."""
    names = (model.default_prompt_name, *PROMPTS)
    prompt = next(filter(None, map(model.prompts.get, names)), None)
    inputs = model.preprocess(texts, prompt=prompt)
    return model({k: v.to(model.device) if torch.is_tensor(v) else v for k, v in inputs.items()})


def _encode(model: Any, run: Any, texts: Sequence[str], progress: Progress) -> Vectors:
    depth = model.get_embedding_dimension()

    def batch(rows: list[int]) -> Any:
        found = _forward(model, [texts[row] for row in rows])
        tokens = found["token_embeddings"]
        first = tokens[:, min(int(found.get("prompt_length") or 1), tokens.shape[1] - 1)]
        return torch.cat([found["sentence_embedding"].float(), first.float()], dim=1)

    groups = batches([len(text) + 20 for text in texts], _CHARACTERS_A_BATCH)
    both = _mapped(model.eval(), run, batch, groups, progress)
    return Vectors(whole=unit_length(both[:, :depth]), first=unit_length(both[:, depth:]))


def _fine_tuned(
    original: Any,
    run: Any,
    texts: Sequence[str],
    directions: Floats,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Encode:
    """Pull each pair's cosine towards that of its directions: 1 for one class, and 0 for two."""
    model = deepcopy(original).train()
    # Few words are seen, and the rest must still fit.
    for name, weights in model.named_parameters():
        weights.requires_grad = "embeddings." not in name
    tuned = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(tuned, _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    with run():
        torch.manual_seed(int(rng.integers(2**31)))
        for step in range(steps):
            rows = _rows_with_pairs(directions, rng)
            with _in_low_precision(model):
                found = _forward(model, [_window(texts[row], rng) for row in rows])
            vectors = torch.nn.functional.normalize(found["sentence_embedding"].float())
            wanted = torch.from_numpy(directions[rows] @ directions[rows].T).to(model.device)
            errors = (vectors @ vectors.T - wanted).square()
            alike = (wanted > 0.5).triu(1), (wanted <= 0.5).triu(1)  # each kind counts equally
            optimizer.zero_grad()
            loss: Any = sum((errors * kind).sum() / kind.sum().clamp(min=1) for kind in alike)
            loss.backward()
            optimizer.step()
            schedule.step()
            progress(step + 1, steps)
    return partial(_encode, model, run)


def _rows_with_pairs(directions: Floats, rng: np.random.Generator) -> list[int]:
    """Random rows, each with one of its class: among many classes, chance gives few such pairs."""
    order = rng.permutation(len(directions))
    rows: dict[int, None] = {}
    for row in order.tolist():
        likeness = (directions[order] @ directions[row]) * (order != row)
        partner = order[np.argmax(likeness + 1e-3 * rng.random(len(order)))]
        rows |= dict.fromkeys([row, int(partner)])
        if len(rows) >= _ROWS_A_STEP:
            break
    return list(rows)


def _window(text: str, rng: np.random.Generator) -> str:
    """A short text whole, and of a long one a random stretch from the start of a word."""
    start = int(rng.integers(max(len(text) - _TUNED_CHARACTERS, 0) + 1))
    start = text.rfind(" ", 0, start) + 1
    return text[start : start + _TUNED_CHARACTERS]
