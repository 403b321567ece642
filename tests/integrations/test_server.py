import asyncio
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from support import MARKUP, fruit

from tiercnn import load
from tiercnn.storage.model_file import read_model

TEXTS = [*fruit(20, seed=2)[0], "", None, "\ud800 ripe 😀"]


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=server, timeout=60, trust_env=False) as opened:
        yield opened


def post(client, route, body):
    content = json.dumps(body) if isinstance(body, dict) else body
    return client.post(route, content=content, headers={"Content-Type": "application/json"})


def test_answers_equal_the_librarys(client, marked_up_model):
    model = load(marked_up_model)
    for route, options, expected in [
        ("/predict", {}, model.classify(TEXTS)),
        ("/predict", {"top_k": 2, "min_probability": 1}, model.classify(TEXTS, 2, 1)),
        ("/embed", {}, model.embed(TEXTS).tolist()),
        ("/explain", {}, list(map(model.explain, TEXTS))),
        (
            "/explain",
            {"label": MARKUP + "pear"},
            [model.explain(x, MARKUP + "pear") for x in TEXTS],
        ),
    ]:
        assert post(client, route, {"texts": TEXTS, **options}).json() == {"results": expected}
        assert post(client, route, {"texts": []}).json() == {"results": []}


def test_32_clients_at_once_get_their_own_answers(client, marked_up_model):
    texts = fruit(320, seed=4)[0]
    with ThreadPoolExecutor(32) as pool:
        replies = pool.map(lambda text: post(client, "/predict", {"texts": [text]}), texts)
    assert [reply.json()["results"][0] for reply in replies] == load(marked_up_model).classify(
        texts
    )


def test_health_and_openapi(client, marked_up_model):
    health = client.get("/health").json()
    assert (health["status"], health["checksum"]) == (
        "ready",
        read_model(marked_up_model).checksum(),
    )
    routes = client.get("/openapi.json").json()["paths"]
    assert set(routes) == {"/predict", "/embed", "/explain", "/health"}
    assert "Refusal" in json.dumps(routes["/predict"]["post"]["responses"]["422"])


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/predict", {"texts": "one string"}, "texts"),
        ("/predict", {"texts": [3]}, "texts.0"),
        ("/predict", {"texts": ["a"], "topk": 2}, "topk"),
        ("/predict", {"texts": ["a"], "top_k": 101}, "100"),
        ("/predict", {"texts": ["a"], "min_probability": float("nan")}, "min_probability"),
        ("/predict", b"{not json", "JSON"),
        ("/predict", b'{"texts": ["caf\xe9"]}', "UTF-8"),
        ("/embed", {"texts": ["a"] * 1001}, "at most 1000"),
        ("/explain", {"texts": ["a"] * 33}, "at most 32"),
        ("/explain", {"texts": ["a" * 25_001] * 2}, "50,000"),
        ("/explain", {"texts": ["a"], "label": "kiwi"}, "no label 'kiwi'"),
    ],
)
def test_mistakes_get_422_and_their_cause(client, route, body, cause):
    reply = post(client, route, body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("chunked", [False, True])
def test_the_body_limit_is_exact(client, chunked):
    for size, status in [(2_000_000, 200), (2_000_001, 413)]:
        body = b'{"texts": ["ripe"]}'.ljust(size)
        assert post(client, "/predict", iter([body]) if chunked else body).status_code == status


@pytest.mark.skipif(sys.platform == "win32", reason="has no uvloop")
def test_the_event_loop_is_the_one_whose_memory_stays_flat(tiercnn, marked_up_model, monkeypatch):
    loops = []

    async def note_the_loop(self, sockets):
        loops.append(type(asyncio.get_running_loop()).__module__)

    monkeypatch.setattr(uvicorn.Server, "serve", note_the_loop)
    tiercnn("serve", marked_up_model, "--port", 0)
    assert loops == ["uvloop"]


def test_a_port_in_use_is_one_message(tiercnn, marked_up_model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = tiercnn("serve", marked_up_model, "--port", taken.getsockname()[1], status=2)
    assert "--port" in printed.err


def test_the_page_explains_a_text_and_keeps_markup_as_text(page, server):
    text = f"😀😀 {MARKUP} It was\nvery tropical. "
    page.goto(server)
    page.fill("textarea", text)
    page.click("button")
    page.wait_for_selector("#words span")
    assert page.text_content("#words") == text
    assert page.text_content("h2").startswith(MARKUP + "mango (")
    strongest = max(
        page.locator("#words span").all(), key=lambda x: float(x.get_attribute("title"))
    )
    assert strongest.text_content() == "tropical"
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None

    page.fill("textarea", "a " * 25_001)
    page.click("button")
    page.wait_for_selector("#problem:has-text('50,000')")
    assert page.is_hidden("section")
