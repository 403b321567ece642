"""`tiercnn filter` against a plain loop of fastText, over the same shards of .jsonl.zst. For Linux.

    TIERCNN_DATA=... python benchmarks/filtering.py [MEGABYTES]

The shards take 1,000 MB packed, unless another size is given. A document is some Amazon and DBpedia
test texts, with a made-up word in each, so the vocabulary never stops growing. Both sides train
on Amazon and keep what they call positive. The temporary folder needs about 3 GB.
"""

import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
from systems import FastText, Tiercnn

sys.path.insert(0, str(Path(__file__).parent.parent / "experiments"))

from harness import print_table, split

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SHARDS, KEPT = 20, "positive"


def write_shards(folder: Path, megabytes: float) -> int:
    """Returns their size unpacked."""
    texts, rng, size = split("amazon", "test")[0] + split("dbpedia", "test")[0], random.Random(0), 0
    folder.mkdir()
    for shard in range(SHARDS):
        with (folder / f"{shard:02}.jsonl.zst").open("wb") as file, zstd.open(file, "wb") as out:
            while file.tell() < megabytes * 1e6 / SHARDS:
                parts = rng.choices(texts, k=rng.randint(4, 14))
                words = ("".join(rng.choices(string.ascii_lowercase, k=7)) for _ in parts)
                text = "\n\n".join(f"{word} {x}" for word, x in zip(words, parts, strict=True))
                record = {"id": size, "text": text, "meta": {"shard": shard}}
                size += out.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
    return size


def fasttext_loop(model: str, shards: str, output: str) -> None:
    predict = FastText().load(Path(model), 1)
    Path(output).mkdir()
    for shard in sorted(Path(shards).iterdir()):
        with zstd.open(shard) as file, zstd.open(Path(output, shard.name), "wb") as out:
            while lines := list(islice(file, 200)):
                labels = predict([json.loads(line)["text"] for line in lines])
                out.writelines(x for x, label in zip(lines, labels, strict=True) if label == KEPT)


def timed(cores: int, output: Path, *arguments: object) -> tuple[float, float]:
    """Seconds, and the most megabytes that all its processes held, sampled 5 times a second."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments), output],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(x.memory_info().rss for x in [process, *process.children()]))
        time.sleep(0.2)
    seconds = time.perf_counter() - began
    assert process.returncode == 0
    shutil.rmtree(output)
    return seconds, peak / 1e6


def main(folder: Path, megabytes: float) -> None:
    systems = {"fastText": FastText(), "tiercnn": Tiercnn(), "tiercnn, one tier": Tiercnn(1)}
    for name, system in systems.items():
        (folder / name).mkdir()
        system.train(*split("amazon", "train"), folder / name, 2)
    whole, tenth, out = folder / "whole", folder / "tenth", folder / "out"
    size = write_shards(whole, megabytes) / 1e6
    tenth.mkdir()
    for shard in sorted(whole.iterdir())[: SHARDS // 10]:
        (tenth / shard.name).symlink_to(shard)
    print(f"{megabytes:,.0f} MB packed, {size:,.0f} MB unpacked", flush=True)

    def ours(name: str, shards: Path, cores: int) -> tuple[float, float]:
        model = folder / name / "model"
        return timed(cores, out, "-m", "tiercnn", "filter", model, shards, "--only", KEPT, "-o")

    ours("tiercnn", tenth, 1)  # compiles the kernels
    peer, memory = timed(1, out, __file__, "loop", folder / "fastText", whole)
    lines = [["fastText", f"{size / peer:.1f}", "", "", f"{memory:,.0f}"]]
    for name in list(systems)[1:]:
        small, one, two = ours(name, tenth, 1), ours(name, whole, 1), ours(name, whole, 2)
        ratios = f"{peer / one[0]:.2f}x", f"{one[0] / two[0]:.2f}x"
        lines.append([name, f"{size / one[0]:.1f}", *ratios, f"{one[1]:,.0f}; {small[1]:,.0f}"])
        print(lines[-1], flush=True)
    memory_heading = "peak MB on a core: all; a tenth"
    print_table(
        ["", "MB/s on a core", "over fastText", "two cores over one", memory_heading], lines
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["loop"]:
        fasttext_loop(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 1000)
