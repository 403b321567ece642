"""A model behind HTTP. docs/deployment.md gives the routes and their limits."""

import json
import sys
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

from tiercnn import __version__
from tiercnn.errors import TiercnnError, needs_extra
from tiercnn.inference.model import Model
from tiercnn.ops.threads import thread_count
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.targets import Label

with needs_extra("serve"):
    import uvicorn as uvicorn
    from anyio import CapacityLimiter, to_thread
    from fastapi import FastAPI, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import HTMLResponse, JSONResponse
    from pydantic import BaseModel, ConfigDict, Field
    from starlette.exceptions import HTTPException
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

    # uvicorn takes this loop if it finds it. asyncio's own allocates 256 kB for each read and
    # then shrinks it, which fragments the heap by about 100 bytes a request.
    if sys.platform != "win32":
        import uvloop  # noqa: F401

MOST_BODY_BYTES = 2_000_000
MOST_TEXTS = 1000
MOST_CANDIDATES = 100
MOST_EXPLAINED_TEXTS, MOST_EXPLAINED_CHARACTERS = 32, 50_000  # each takes a vector a token


class Texts(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    texts: list[str | None] = Field(max_length=MOST_TEXTS)


class TextsToLabel(Texts):
    top_k: int = Field(1, ge=1, le=MOST_CANDIDATES)
    min_probability: float = Field(0.0, ge=0, le=1)
    min_familiarity: float | None = Field(None, ge=0, le=1)
    threshold: dict[str, float] | None = Field(None, description="A probability for some labels.")


class TextsToExplain(Texts):
    texts: list[str | None] = Field(max_length=MOST_EXPLAINED_TEXTS)
    label: Label | None = Field(None, description="Default: each text's likeliest.")


class Results(BaseModel):
    results: list[Any] = Field(description="One for each text, in order.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy.")


class _AsciiJson(JSONResponse):
    """JSON with escapes: texts and labels may hold lone surrogates, which UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


class _BodyLimit:
    """Refuses a large body. It counts bytes, since a chunked body declares no length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BODY_BYTES:
                raise HTTPException(
                    413, f"The body is over {MOST_BODY_BYTES:,} bytes. Send fewer texts at once."
                )
            return message

        await self._app(scope, limited, send)


_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Results},
    413: {"model": Refusal},
    422: {"model": Refusal},
}


def _refusal(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, TiercnnError):
        return _AsciiJson({"detail": str(error)}, 422)
    cause = "The body cannot be read"
    if isinstance(error, RequestValidationError):  # FastAPI's answer would repeat the whole input
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}"
    remedy = 'Send {"texts": ["..."]} in UTF-8, as application/json.'
    return _AsciiJson({"detail": f"{cause}. {remedy}"}, 422)


def create_app(stored: StoredModel, threads: int | None) -> FastAPI:
    """Build the application, and warm the model up."""
    model, turns = Model(stored, threads), CapacityLimiter(thread_count(threads))
    model.explain("Warm up. This loads every kernel.")
    health = {"status": "ready", "checksum": stored.checksum(), "labels": model.labels}
    page = files(__package__).joinpath("server_page.html").read_text(encoding="utf-8")

    # The interactive docs are off: they load scripts from other hosts.
    app = FastAPI(title="tiercnn", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(_BodyLimit)
    for kind in (RequestValidationError, TiercnnError, 400):
        app.add_exception_handler(kind, _refusal)

    def answer(work: Callable[[], list[Any]]) -> Awaitable[JSONResponse]:
        """Only as many requests as threads are worked on at once, which bounds the memory."""
        return to_thread.run_sync(lambda: _AsciiJson({"results": work()}), limiter=turns)

    @app.post("/predict", responses=_RESPONSES)
    async def predict(body: TextsToLabel) -> JSONResponse:
        """The records that `tiercnn predict` prints."""
        asked = body.top_k, body.min_probability, body.min_familiarity, body.threshold
        return await answer(lambda: model.classify(body.texts, *asked))

    @app.post("/embed", responses=_RESPONSES)
    async def embed(body: Texts) -> JSONResponse:
        """Each text's paragraph vector."""
        return await answer(lambda: model.embed(body.texts).tolist())

    @app.post("/explain", responses=_RESPONSES)
    async def explain(body: TextsToExplain) -> JSONResponse:
        """The records that `tiercnn explain --json` prints."""
        if sum(len(text or "") for text in body.texts) > MOST_EXPLAINED_CHARACTERS:
            raise TiercnnError(f"At most {MOST_EXPLAINED_CHARACTERS:,} characters are explained.")
        return await answer(lambda: [model.explain(text, body.label) for text in body.texts])

    @app.get("/health")
    async def ready() -> JSONResponse:
        """The model's checksum and labels. Nothing answers until the model is warm."""
        return _AsciiJson(health)

    @app.get("/", include_in_schema=False)
    async def try_a_text() -> HTMLResponse:
        return HTMLResponse(page)

    return app
