import gzip
import io
import re
import shlex
import shutil
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from support import CUES, FILLER, ROOT, fruit

from tiercnn.cli.main import app
from tiercnn.settings import Settings, read_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These are only parsed. The server, Ray and devices have their own tests.
NOT_QUICK = re.compile("^serve|--ray|--device|multilingual")
HURRIED = {"--minutes 10": "--minutes 0.001", "--cv 10": "--cv 2 --epochs 2"}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """Each use of tiercnn: what is echoed into it, and its arguments."""
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    return re.findall(r'(?:^|/bin/|^echo "(.*)" \| )tiercnn (.*)', script, re.MULTILINE)


def write_stand_ins(folder):
    """Small files with the names that the pages use."""
    texts, labels = fruit(60, names=("pear", "plum"))
    labels = [{"pear": "positive", "plum": "negative"}[label] for label in labels]
    table = pd.DataFrame({"id": range(60), "text": texts, "label": labels})
    for name in ("reviews", "test", "new", "march"):
        table.to_csv(folder / f"{name}.csv", index=False)
    mail = pd.DataFrame({"subject": "Fruit", "body": texts, "queue": labels})
    mail.to_excel(folder / "jan.xlsx", index=False)
    mail.to_csv(folder / "feb.csv.gz", index=False)
    for name in ("amazon", "sst", "wordnet"):
        (folder / name).mkdir()
    for name in ("train-0", "test-0"):
        table.to_parquet(folder / f"amazon/{name}.parquet")
    grades = [4 * (label == "positive") for label in labels]
    trees = [
        f"({g} (2 {t.split()[0]}) ({g} {t.split()[1]}))" for g, t in zip(grades, texts, strict=True)
    ]
    lines = {
        "articles.txt": [f"{text} It was good, bad, big, bigger and slow." for text in texts],
        "review.txt": texts[:1],
        "sentences.txt": [f"{grade} {text}" for grade, text in zip(grades, texts, strict=True)],
        "sst/train.txt": trees,
        "sst/dev.txt": trees,
        "wordnet/data.noun": [f"{i:08} 03 n 01 fruit 0 000 | {x}" for i, x in enumerate(texts)],
    }
    for name, content in lines.items():
        (folder / name).write_text("\n".join(content) + "\n")
    words, rng = [*FILLER, *CUES["pear"], *CUES["plum"]], np.random.default_rng(0)
    entries = [f"{word} ".encode() + rng.random(8, np.float32).tobytes() for word in words]
    content = f"{len(words)} 8\n".encode() + b"\n".join(entries)
    (folder / "googlenews.bin.gz").write_bytes(gzip.compress(content))


@pytest.fixture(scope="module")
def readers_folder(english_vectors, tmp_path_factory):
    from tiercnn import TextClassifier, read

    write_stand_ins(folder := tmp_path_factory.mktemp("reader"))
    TextClassifier(epochs=2).fit(*read(folder / "reviews.csv")).save(folder / "reviews.tiercnn")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_snippets_run(page, tiercnn, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "here"))
    printed = []
    for echoed, command in commands(page):
        command, _, redirected = command.partition(" < ")
        if NOT_QUICK.search(command):
            name, *arguments = shlex.split(command)
            typer.main.get_command(app).commands[name].make_context(name, arguments)
            continue
        for slow, quick in HURRIED.items():
            command = command.replace(slow, quick)
        if command.startswith(("train", "pretrain", "tune")) and "examples" not in command:
            Path("quick.toml").write_text("epochs = 2\nvalidation_share = 0.3\n")
            command += " --config quick.toml"
        typed = Path(redirected).read_bytes() if redirected else f"{echoed}\n".encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        words = shlex.split(command)
        printed.append(tiercnn(*(next(Path().glob(x)) if "*" in x else x for x in words)).out)
    names = {}
    for snippet in blocks(page, "python"):
        exec(snippet, names)
    for snippet in blocks(page, "toml"):
        Path("settings.toml").write_text(snippet)
        assert read_config(Path("settings.toml"))
    if page.name == "README.md":
        assert float(re.match(r"accuracy ([\d.]+)%", printed[1])[1]) >= 90
    if page.name in ("README.md", "python.md"):
        assert names["classifier"].predict(["I was charged twice for one order."]) == ["billing"]


def test_every_command_has_an_example_and_every_flag_a_mention():
    shown = [command for page in PAGES for _, command in commands(page)]
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    starred = re.findall(r"`(\w+)` \*", manual)
    manual += "".join(f"--{name.replace('_', '-')} " for name in starred)
    for name, command in typer.main.get_command(app).commands.items():
        assert any(each.startswith(name) for each in shown), name
        for each in getattr(command, "commands", {name: command}).values():
            for flag in (x for x in each.params if x.opts[0].startswith("-")):
                assert any(spelling in manual for spelling in flag.opts), flag.opts


def test_every_setting_is_described():
    rows = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(setting.name for setting in fields(Settings))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_lead_somewhere(page):
    content = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", content):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
    for path in re.findall(r"\b(?:benchmarks|experiments)/[\w-]+\.py", content):
        assert (ROOT / path).exists(), path
