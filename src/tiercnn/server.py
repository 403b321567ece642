"""The door for HTTP. `integrations/http_app.py` has the routes."""

import socket

from tiercnn.api.models import AnyModel, opened, with_thresholds
from tiercnn.api.options import ByLabel
from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.model import stored_of


def serve(
    model: AnyModel,
    host: str = "127.0.0.1",
    port: int = 8000,
    threads: int | None = None,
    *,
    threshold: ByLabel = (),
) -> None:
    """Answer with `model` at `host` and `port`, on at most `threads`.

    `threshold` is as for a model's `classify`, and a request may override it.

    Returns nothing. After SIGINT or SIGTERM, it finishes the requests that have begun.
    """
    from tiercnn.integrations.http_app import create_app, uvicorn

    app = create_app(stored_of(with_thresholds(opened(model), threshold)), threads)
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        raise TiercnnError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port."
        ) from error
    with listener:
        # Else a reply's body waits 40 ms behind its headers. Connections inherit the option.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"Serving on http://{shown}:{listener.getsockname()[1]} (stop with Ctrl-C)")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)
        uvicorn.Server(config).run([listener])
