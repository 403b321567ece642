import hashlib
import json
import os
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, fruit, python, small_classifier

from tiercnn import TextClassifier, TiercnnError
from tiercnn.settings.schema import ENGLISH_VECTORS
from tiercnn.storage.model_file import read_model
from tiercnn.text.words import WordRules
from tiercnn.vectors.transformer import REVISIONS, from_folder


@pytest.fixture
def folder(tmp_path):
    definition = json.loads(WordRules().definition(["ripe", "crisp", "golden"]))
    truncation = {"max_length": 1, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(definition | {"truncation": truncation}))
    matrix = np.random.default_rng(0).normal(5, 1, (4, 8)).astype(np.float32)
    tensors = {"bert.embeddings.word_embeddings.weight": matrix, "other": matrix[:2].copy()}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path


def test_a_folders_matrix_is_centred_and_scaled(folder):
    words = from_folder(folder, 3.0)
    assert json.loads(words.tokenizer_definition)["truncation"] is None
    matrix = np.random.default_rng(0).normal(5, 1, (4, 8))
    centred = matrix - matrix.mean(axis=0)
    expected = 3 * centred / np.linalg.norm(centred, axis=1, keepdims=True)
    assert_allclose(words.vectors, expected, atol=0.002)


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_broken_folder_is_refused(folder, name):
    (folder / name).write_text("broken")
    with pytest.raises(TiercnnError, match="Cannot use"):
        from_folder(folder, 3.0)
    (folder / name).unlink()
    with pytest.raises(TiercnnError, match="must hold"):
        from_folder(folder, 3.0)


def test_a_model_keeps_its_vectors_from_before_training(folder):
    tensors = small_classifier(vectors=folder, epochs=2).fit(*fruit(60))._stored.tensors
    restored = tensors["words.vectors"].copy()
    restored[tensors["words.trained_ids"]] = tensors["words.initial_vectors"]
    assert_array_equal(restored[:4], from_folder(folder, 3.0).vectors)
    assert (restored != tensors["words.vectors"])[:4].any()


def test_a_model_lends_its_vectors():
    path = FIXTURES / "v1-two-tiers.tiercnn"
    fitted = small_classifier(vectors=path, variant="static", epochs=1).fit(*fruit(60))
    assert_array_equal(
        fitted._stored.tensors["words.vectors"], read_model(path).tensors["words.vectors"]
    )


MATRIX = np.random.default_rng(0).integers(-9, 9, (4, 8)).astype(np.float32)  # exact in bfloat16


def vectors_of(folder, tensors):
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return from_folder(folder, 3.0).vectors


def write_shards(folder):
    (folder / "model.safetensors").unlink()
    safetensors.numpy.save_file({"model.embed_tokens.weight": MATRIX}, folder / "2.safetensors")
    shard_of = {
        "lm_head.weight": "absent.safetensors",
        "model.embed_tokens.weight": "2.safetensors",
    }
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))


def test_bfloat16_shards_and_other_names_give_the_same_vectors(folder):
    plain = vectors_of(folder, {"embeddings.word_embeddings.weight": MATRIX})
    modern = {"model.embeddings.tok_embeddings.weight": MATRIX.astype(ml_dtypes.bfloat16)}
    assert_array_equal(vectors_of(folder, modern), plain)
    write_shards(folder)
    assert_array_equal(from_folder(folder, 3.0).vectors, plain)


def test_model2vecs_mapping_and_weights_are_applied(folder):
    mapping, weights = np.array([1, 0, 1, 2]), np.array([0.5, 1, 2, 4])
    tensors = {"embeddings": MATRIX[:3].astype(np.int8), "mapping": mapping, "weights": weights}
    theirs = MATRIX[mapping] * weights[:, None]
    centred = theirs - theirs.mean(axis=0)
    expected = 3 * centred / np.linalg.norm(centred, axis=1).mean()
    assert_allclose(vectors_of(folder, tensors), expected, atol=0.005)


def test_a_model_records_the_pinned_revision_and_passes_it_on(english_vectors):
    first = small_classifier(vectors=ENGLISH_VECTORS, teacher="none", epochs=1).fit(*fruit(30))
    further = TextClassifier(start_from=first._model, epochs=1).fit(*fruit(30, 1))
    for fitted in (first, further):
        assert fitted._stored.manifest.training["vectors_revision"] == REVISIONS[ENGLISH_VECTORS]


CLIENT = """
import json, sys, time, warnings
from tiercnn import TiercnnError
from tiercnn.errors import listening
from tiercnn.vectors.sources import transformer_tier
time.sleep = lambda seconds: None  # between the hub client's retries
for name in sys.argv[1:]:
    with warnings.catch_warnings(record=True) as said, listening(on_notice=warnings.warn):
        try:
            revision = transformer_tier(name, 3.0).revision
            print(json.dumps([revision, *(str(x.message) for x in said)]))
        except TiercnnError as error:
            print(json.dumps([str(error)]))
"""
MAIN = "a" * 40


@pytest.fixture
def from_hub(folder):
    """For each id, the revision or the error, and any warnings. Every model is `folder`."""
    refusals = {"private": (401, ""), "gated": (403, "GatedRepo"), "denied": (403, "")}
    refusals |= {"down": (503, "")}
    asked = Counter()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, model, _, revision, name = self.path.split("/")
            asked[model] += 1
            if model == "dropped" and asked[model] == 1:
                return None
            if model == "slow" and asked[model] == 1:
                time.sleep(11)
                return None
            found = (200, "") if (folder / name).is_file() else (404, "EntryNotFound")
            status, code = refusals.get(model, found)
            content = (folder / name).read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", MAIN if revision == "main" else revision)
            self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    def ask(*names, offline=False):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        own |= {"HF_HOME": str(folder / "home"), "HF_HUB_OFFLINE": str(int(offline))}
        own |= {"HF_HUB_DISABLE_TELEMETRY": "1"}
        return list(map(json.loads, python(CLIENT, *names, env=inherited | own).splitlines()))

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield ask
        server.shutdown()


def test_hub_models_load_and_then_serve_offline(from_hub, folder):
    write_shards(folder)
    names = "no-owner", "owner/name", ENGLISH_VECTORS
    expected = [[MAIN], [MAIN], [REVISIONS[ENGLISH_VECTORS]]]
    assert from_hub(*names) == expected == from_hub(*names, offline=True)


def test_a_large_download_is_announced_with_its_size(from_hub, folder):
    vectors_of(folder, {"embeddings": MATRIX, "other": np.zeros(750_000, np.float32)})
    [(_, notice)] = from_hub("owner/name")
    assert "model.safetensors of owner/name" in notice
    assert "(3 MB, once)" in notice


def test_a_cache_of_another_revision_serves_offline_with_a_warning(from_hub, folder):
    from_hub("owner/name")
    cache = folder / "home/hub"
    (cache / "models--owner--name").rename(cache / f"models--{ENGLISH_VECTORS.replace('/', '--')}")
    [(revision, warning)] = from_hub(ENGLISH_VECTORS, offline=True)
    assert revision == MAIN
    assert f"cached revision {MAIN}" in warning


def test_a_refusal_names_its_likely_causes(from_hub, folder):
    (folder / "model.safetensors").unlink()
    private, denied, gated, empty = from_hub("a/private", "a/denied", "a/gated", "a/empty")
    for [message] in (private, denied):
        assert all(word in message for word in ("spelling", "private", "gated", "HF_TOKEN"))
    assert "Accept its terms" in gated[0]
    assert "model.safetensors of a/empty: the model has no such file" in empty[0]


def test_a_dropped_or_slow_reply_is_asked_again_and_a_failure_has_its_real_cause(from_hub):
    dropped, slow, [down] = from_hub("a/dropped", "a/slow", "a/down")
    assert dropped == slow == [MAIN]
    assert "HTTP status 503" in down
    assert "HF_HUB_OFFLINE" in from_hub("a/other", offline=True)[0][0]
