"""32 clients ask `tiercnn serve` for a minute, and check every answer. For Linux.

TIERCNN_DATA=... python benchmarks/server_load.py AMAZON_MODEL [TEXTS_A_REQUEST]
"""

import http.client
import json
import os
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tiercnn import load, read

CLIENTS, SECONDS = 32, 60


def client(port: int, texts: list[str], expected: list[dict], size: int, seed: int) -> list[float]:
    """Each request's seconds. Raises at an error, or an answer that is not the library's."""
    connection, rng = http.client.HTTPConnection("127.0.0.1", port), random.Random(seed)
    waits, end = [], time.monotonic() + SECONDS
    while (began := time.monotonic()) < end:
        rows = rng.sample(range(len(texts)), size)
        body = json.dumps({"texts": [texts[row] for row in rows]}).encode()
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
        waits.append(time.monotonic() - began)
        if answer != {"results": [expected[row] for row in rows]}:
            raise RuntimeError(f"Rows {rows} got {answer}")
    return waits


def resident_megabytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return round(int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6)


def main(model: str, size: int) -> None:
    texts, _ = read(sorted((Path(os.environ["TIERCNN_DATA"]) / "amazon").glob("test*")))
    expected = load(model).classify(texts)
    command = [sys.executable, "-m", "tiercnn", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            with ThreadPoolExecutor(CLIENTS) as pool:
                runs = [pool.submit(client, port, texts, expected, size, i) for i in range(CLIENTS)]
                memory = []
                for _ in range(6):
                    time.sleep(SECONDS / 6)
                    memory.append(resident_megabytes(server.pid))
            waits = [wait for run in runs for wait in run.result()]
        finally:
            server.terminate()
    median, p99 = np.percentile(waits, [50, 99]) * 1000
    print(
        f"{len(waits):,} requests of {size}, all answered as by the library: "
        f"{len(waits) * size / SECONDS:,.0f} texts a second, median {median:.0f} ms, "
        f"p99 {p99:.0f} ms. Megabytes every 10 s: {memory}"
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1)
