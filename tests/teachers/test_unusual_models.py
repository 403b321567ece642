"""Tiny untrained models of other kinds: each teaches as its library runs it, or is refused."""

import json

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

from tiercnn import TiercnnError
from tiercnn.teachers.choice import frozen_encoder

pytestmark = pytest.mark.with_extra

WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "ripe", "crisp", "red", "a", "."]
TEXTS = ["ripe", "crisp red", "red red crisp .", "ripe ripe", "a " * 700]
LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
BERT = LAYERS | {"intermediate_size": 8, "pad_token_id": 1}
SHAPES = {
    "bert": BERT | {"max_position_embeddings": 32},
    "roberta": BERT | {"max_position_embeddings": 34},
    "xlnet": {"d_model": 8, "n_layer": 1, "n_head": 1, "d_inner": 8, "pad_token_id": 1},
    "gpt2": LAYERS | {"n_positions": 32, "bos_token_id": 0, "eos_token_id": 2},
}


def saved(folder, kind, head=True, side="right", **more):
    """Writes a model whose tokenizer states no length limit, and returns the two."""
    import tokenizers
    import torch
    import transformers

    words = tokenizers.models.WordLevel({x: i for i, x in enumerate(WORDS)}, "[UNK]")
    (backend := tokenizers.Tokenizer(words)).pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {} if kind == "gpt2" else {"pad_token": "[PAD]"}
    if kind != "gpt2":
        marks = [("[CLS]", 0), ("[SEP]", 2)]
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            "[CLS] $A [SEP]", special_tokens=marks
        )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, padding_side=side, **special
    )
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(WORDS), initializer_range=0.5, **SHAPES[kind], **more
    )
    torch.manual_seed(0)
    maker = transformers.AutoModelForSequenceClassification if head else transformers.AutoModel
    model = maker.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


@pytest.fixture
def opened(tmp_path, monkeypatch):
    import torch

    from tiercnn.teachers import torch_models

    monkeypatch.setattr(torch_models, "_in_low_precision", lambda _: torch.no_grad())
    return lambda: torch_models.load(str(tmp_path), "cpu", 1)


def one_by_one(model, tokenizer, most):
    inputs = (tokenizer(x, truncation=True, max_length=most, return_tensors="pt") for x in TEXTS)
    return [model(**each) for each in inputs]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("kind", SHAPES)
def test_a_classifier_answers_as_it_does_for_each_text_alone(opened, tmp_path, kind, side):
    alone = one_by_one(*saved(tmp_path, kind, side=side), 1500 if kind == "xlnet" else 32)
    expected = np.concatenate([x.logits.detach() for x in alone])
    assert_allclose(opened().logits(TEXTS, print), expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "side"), [("bert", "left"), ("roberta", "right")])
def test_so_does_an_encoder(opened, tmp_path, kind, side):
    alone = one_by_one(*saved(tmp_path, kind, head=False, side=side), 32)
    states = [x.last_hidden_state[0].detach().numpy() for x in alone]
    wanted = [x.mean(axis=0) for x in states], [x[1] for x in states]
    for found, vectors in zip(opened().parts[0](TEXTS, print), wanted, strict=True):
        assert_allclose(found, vectors / np.linalg.norm(vectors, axis=1)[:, None], atol=1e-4)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_any_bert_runs_without_pytorch_as_its_library_runs_it(opened, tmp_path, kind, pooling):
    from sentence_transformers import SentenceTransformer

    saved(tmp_path, kind, head=False)
    plain = frozen_encoder(str(tmp_path), 1)(TEXTS, print)
    assert_allclose(plain, opened().parts[0](TEXTS, print), atol=1e-3)
    library = SentenceTransformer(str(tmp_path), device="cpu", prompts={"query": "red "})
    library.max_seq_length, library[1] = 20, type(library[1])(8, pooling)
    library.save(str(tmp_path), create_model_card=False)
    expected = library.encode(TEXTS, prompt_name="query", normalize_embeddings=True)
    assert_allclose(frozen_encoder(str(tmp_path), 2)(TEXTS, print).whole, expected, atol=1e-3)


def test_other_shapes_are_left_to_pytorch(tmp_path):
    for number, (kind, head, more) in enumerate(
        [("xlnet", False, {}), ("bert", True, {}), ("bert", False, {"hidden_act": "relu"})]
    ):
        saved(folder := tmp_path / str(number), kind, head, **more)
        assert frozen_encoder(str(folder), 1) is None


def test_weights_that_are_missing_or_misfit_never_reach_a_kernel(tmp_path):
    saved(tmp_path, "bert", head=False)
    config = json.loads((path := tmp_path / "config.json").read_text())
    for change in ({"intermediate_size": 16}, {"num_attention_heads": 3}, {"vocab_size": 5}):
        path.write_text(json.dumps(config | change))
        with pytest.raises(TiercnnError, match="not fit"):
            frozen_encoder(str(tmp_path), 1)
    path.write_text(json.dumps(config))
    drop_weights(tmp_path, "query")
    with pytest.raises(TiercnnError, match=r"lack the weights .*query"):
        frozen_encoder(str(tmp_path), 1)


def drop_weights(folder, part):
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    kept = {name: x for name, x in weights.items() if part not in name}
    assert len(kept) < len(weights)
    safetensors.numpy.save_file(kept, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    ("head", "part"), [(True, "classifier"), (True, "query"), (False, "query")]
)
def test_missing_weights_are_refused_by_name(opened, tmp_path, head, part):
    saved(tmp_path, "bert", head)
    drop_weights(tmp_path, part)
    with pytest.raises(TiercnnError, match=f"lack the weights .*{part}"):
        opened()


def test_an_encoder_needs_no_pooler(opened, tmp_path):
    saved(tmp_path, "bert", head=False)
    whole = opened().parts[0](TEXTS, print).whole
    drop_weights(tmp_path, "pooler")
    assert_allclose(opened().parts[0](TEXTS, print).whole, whole)


@pytest.mark.parametrize("head", [True, False])
def test_a_model_without_its_tokenizer_is_refused(opened, tmp_path, head):
    saved(tmp_path, "bert", head)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(TiercnnError, match="tokenizer"):
        opened()


def test_a_regression_head_of_several_outputs_is_refused(opened, tmp_path):
    saved(tmp_path, "bert", num_labels=3, problem_type="regression")
    with pytest.raises(TiercnnError, match="regression model"):
        opened()
