import re
import shlex
from dataclasses import fields

import pytest
from support import ROOT

from tiercnn.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_commands_and_the_python_snippets_run(
    tiercnn, english_vectors, tmp_path, monkeypatch
):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"(?:^|/bin/)tiercnn (.*)", "".join(blocks(PAGES[0], "sh")), re.MULTILINE)
    printed = [tiercnn(*shlex.split(command)).out for command in commands]
    assert float(re.match(r"accuracy ([\d.]+)%", printed[1])[1]) >= 90
    for page in (PAGES[0], ROOT / "docs/python.md"):
        names = {}
        exec(blocks(page, "python")[0], names)
        assert names["classifier"].predict(["I was charged twice for one order."]) == ["billing"]


def test_every_setting_is_described():
    rows = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(setting.name for setting in fields(Settings))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
