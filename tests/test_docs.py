import gzip
import io
import json
import pkgutil
import re
import runpy
import shlex
import shutil
import statistics
import sys
import tomllib
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import typer
from check_accuracy import STORED, has_fallen
from support import CUES, FILLER, FIXTURES, ROOT, fruit, serving

from tiercnn import load
from tiercnn.cli.main import application
from tiercnn.settings.schema import Settings, read_config
from tiercnn.storage.model_file import read_model

PAGES = [ROOT / f"{name}.md" for name in ("README", "CHANGELOG", "CONTRIBUTING")]
PAGES += sorted((ROOT / "docs").glob("*.md"))
# These are only parsed. The server, Ray and devices have their own tests.
NOT_QUICK = re.compile("^serve|--ray|--device|bewertungen")
HURRIED = {"--minutes 10": "--minutes 0.001", "--cv 10": "--cv 2 --epochs 2"}


def manual_page(name):
    return (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")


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
    for name in ("reviews", "test", "march"):
        table.to_csv(folder / f"{name}.csv", index=False)
    pd.DataFrame({"id": range(60), "text": fruit(60, 1)[0]}).to_csv(folder / "new.csv", index=False)
    few = ["abuse" if x == "negative" else "other" for x in labels]
    table.assign(label=few[:16] + [""] * 44).to_csv(folder / "comments.csv", index=False)
    table.assign(text=fruit(60, 7, ("pear", "plum"))[0], label=few).to_csv(
        folder / "sample.csv", index=False
    )
    stars = [5 if label == "positive" else 1 for label in labels]
    table.assign(label=stars).to_csv(folder / "stars.csv", index=False)
    table.assign(label=stars - table.id / 100).to_csv(folder / "rated.csv", index=False)
    (folder / "shards").mkdir()
    table.to_json(folder / "shards/0.jsonl.gz", orient="records", lines=True)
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
    TextClassifier(epochs=2, teacher="none").fit(*read(folder / "reviews.csv")).save(
        folder / "reviews.tiercnn"
    )
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


GUIDE = ROOT / "docs/guide.md"
WITH_CODE = [x for x in PAGES if commands(x) or blocks(x, "python") or blocks(x, "toml")]
WITH_CODE.remove(GUIDE)


def test_the_guide_runs_as_written(tiercnn, english_vectors, tmp_path, monkeypatch):
    """In the page's order. Only the port differs, since 8000 may be taken."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    accuracies, lines = [], []
    for language, code in re.findall(r"(?s)```(sh|python)\n(.*?)```", GUIDE.read_text("utf-8")):
        if language == "python":
            exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
            if program != "tiercnn" or arguments[0] == "serve":
                lines.append(arguments)
            else:
                accuracies += re.findall(r"^accuracy ([\d.]+)%", tiercnn(*arguments).out)
    assert [float(accuracy) >= 85 for accuracy in accuracies] == [True, True]
    *_, serve, request = lines
    with serving([*serve, "--port", "0"], tmp_path / "log") as address:
        url, body = address + request[0].removeprefix("localhost:8000"), json.loads(request[-1])
        answers = httpx.post(url, json=body, trust_env=False).json()["results"]
    shown = json.loads(blocks(GUIDE, "json")[0])["results"]
    assert [x["label"] for x in answers] == [x["label"] for x in shown]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_the_commands_and_snippets_run(page, tiercnn, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "here"))
    printed = []
    for echoed, command in commands(page):
        if "words.bin" in command and not find_spec("gensim"):
            continue
        command, _, redirected = command.partition(" < ")
        if NOT_QUICK.search(command):
            name, *arguments = shlex.split(command)
            typer.main.get_command(application()).commands[name].make_context(name, arguments)
            continue
        for slow, quick in HURRIED.items():
            command = command.replace(slow, quick)
        if command.startswith(("train", "pretrain", "tune")) and "examples" not in command:
            Path("quick.toml").write_text(
                "epochs = 2\nvalidation_share = 0.3\nteacher_texts = 100\n"
            )
            command += " --config quick.toml"
        elif "tickets-few" in command:
            Path("quick.toml").write_text("teacher_texts = 500\n")
            command += " --config quick.toml"
        typed = Path(redirected).read_bytes() if redirected else f"{echoed}\n".encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        words = shlex.split(command)
        printed.append(tiercnn(*(next(Path().glob(x)) if "*" in x else x for x in words)).out)
    names = {}
    for snippet in blocks(page, "python"):
        if not snippet.startswith("import mlflow"):  # test_clients.py runs that one
            exec(snippet, names)
    for snippet in blocks(page, "toml"):
        Path("settings.toml").write_text(snippet)
        assert read_config(Path("settings.toml"))
    if page.name == "README.md":
        assert float(re.match(r"accuracy ([\d.]+)%", printed[2])[1]) >= 90
        answer, scores = blocks(page, "text")[:2]  # the figures vary a little with the processor
        assert printed[2].split("\n")[2] == scores.split("\n")[2]
        assert json.loads(printed[1]) == pytest.approx(json.loads(answer), abs=0.15)
    if page.name == "few-labels.md":
        assert float(re.match(r"accuracy ([\d.]+)%", printed[1])[1]) >= 70
    if page.name == "deployment.md":
        texts = ["Ripe and juicy. We had some!", "Tart", ""]
        expected = load("small.tiercnn").predict_proba(texts)
        assert names["predict_proba"](texts) == pytest.approx(expected, abs=0.005)
    if page.name == "python.md":
        assert names["result"].accuracy >= 0.85
        assert [answer["label"] for answer in names["routed"]] == ["billing", None]
    if page.name in ("README.md", "python.md", "few-labels.md"):
        assert names["classifier"].predict(["I was charged twice for one order."]) == ["billing"]


def test_every_command_has_an_example_and_every_flag_a_mention():
    shown = [command for page in PAGES for _, command in commands(page)]
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    starred = re.findall(r"`(\w+)` \*", manual)
    manual += "".join(f"--{name.replace('_', '-')} " for name in starred)
    for name, command in typer.main.get_command(application()).commands.items():
        assert any(each.startswith(name) for each in shown), name
        for each in getattr(command, "commands", {name: command}).values():
            for flag in (x for x in each.params if x.opts[0].startswith("-")):
                assert any(spelling in manual for spelling in flag.opts), flag.opts


def test_the_reference_is_current():
    written = runpy.run_path(ROOT / "docs/write_reference.py")["reference"]()
    assert manual_page("reference") == written, "run python docs/write_reference.py"


def test_every_setting_is_described():
    rows = re.findall(r"^\| `(\w+)`[ *]*\| \S[^|]", manual_page("settings"), re.MULTILINE)
    assert sorted(rows) == sorted(setting.name for setting in fields(Settings))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_lead_somewhere(page):
    content = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", content):
        target = target or page.name
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]
    for path in re.findall(r"\b(?:benchmarks|experiments)/[\w-]+\.py", content):
        assert (ROOT / path).exists(), path


def test_the_readme_shows_rows_of_the_example():
    rows = (ROOT / "examples/tickets.csv").read_text(encoding="utf-8").splitlines()
    assert set(blocks(PAGES[0], "csv")[0].splitlines()) < set(rows)


def test_the_accuracy_page_has_the_stored_scores_and_no_other_page_repeats_them():
    for scores in json.loads(STORED.read_text()).values():
        figure = f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}"
        assert [page.name for page in PAGES if figure in page.read_text("utf-8")] == ["accuracy.md"]
        assert has_fallen(scores, [score - 0.11 for score in scores])
        assert not has_fallen(scores, [score - 0.09 for score in scores])


def test_the_architecture_page_has_the_enforced_layers_and_names_real_things():
    page, project = manual_page("architecture"), (ROOT / "pyproject.toml").read_text()
    layers = tomllib.loads(project)["tool"]["importlinter"]["contracts"][0]["layers"]
    table = page.partition("## Layout")[2].partition("## A training run")[0]
    listed = re.findall(r"`(\w+)", "".join(re.findall(r"(?m)^\| `[^|]*", table)))
    depth = {name: i for i, layer in enumerate(layers) for name in layer.split(" | ")}
    assert set(listed) == set(depth) - {"model_file"}
    assert listed == sorted(listed, key=depth.get)
    for path in re.findall(r"`((?:\w+/)+\w+\.py)`", page):
        assert (ROOT / "src/tiercnn" / path).exists() or (ROOT / path).exists(), path
    for name in re.findall(r"`(\w+(?:\.\w+)+)`", page):
        assert name.endswith((".py", ".pyi", ".toml")) or pkgutil.resolve_name(f"tiercnn.{name}")


def test_the_format_page_names_every_tensor_and_key():
    page, model = manual_page("model-format"), read_model(FIXTURES / "v1-0.3.tiercnn")
    small = read_model(FIXTURES / "v2-small.tiercnn")
    for name in [*model.tensors, *small.tensors, *asdict(model.manifest), *model.manifest.training]:
        assert f"`{name}`" in page


def test_the_data_sets_page_names_files_that_exist(data_dir):
    for path in re.findall(
        r"`(\w+/[\w.*{},]+)`",
        manual_page("accuracy").partition("## The data sets")[2].partition("\n### ")[0],
    ):
        assert list(data_dir.glob(re.sub("{.*}", "*", path))), path


def test_the_comparison_page_has_a_row_for_each_system_on_each_set():
    from compare import SYSTEMS

    tables = dict(re.findall(r"<!-- (\w+) -->\n((?:\|.*\n)*)", manual_page("papers")))
    for title, (names, _) in SYSTEMS.items():
        assert all(f"| {title} |" in tables[name] for name in names), title


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_row_of_a_table_has_a_cell_for_each_heading(page):
    for table in re.findall(r"(?m)(?:^\|.*\n)+", page.read_text("utf-8")):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table
