import json
import re

import pytest
from support import FIXTURES, MARKUP, fruit, mixed_fruit, small_classifier, write_csv


def assert_nothing_ran(page):
    assert page.locator("img, script").count() == 0
    assert page.evaluate("window.ran") is None


def test_the_report_has_every_part_and_keeps_markup_as_text(
    tiercnn, page, marked_up_model, tmp_path
):
    texts, labels = fruit(90, seed=5)
    texts, labels = [f"{MARKUP} {text}" for text in texts], [MARKUP + label for label in labels]
    labels[0], labels[1] = labels[1], MARKUP + "kiwi"  # a wrong label, and one that the model lacks
    data, report = (
        write_csv(tmp_path / "<i>.csv", ["text", "label"], texts, labels),
        tmp_path / "r.html",
    )
    scores = json.loads(
        tiercnn("evaluate", marked_up_model, data, "--json", "--report", report).out
    )
    page.goto(report.as_uri())
    assert_nothing_ran(page)
    assert page.text_content("h1") == "Evaluation of <b>fruit.tiercnn"
    assert page.text_content("#accuracy b") == f"{scores['accuracy']:.1%}" == "97.8%"
    assert page.text_content("#accuracy .note") == "92.3% to 99.4%"
    assert sorted(page.locator(".text").all_text_contents()) == sorted(texts[:2])
    assert page.locator(".text mark").count() > 0
    pear = page.locator("table").first.locator("tr", has_text=MARKUP + "pear")
    assert {"ripe", "juicy"} & set(pear.locator(".phrase").all_text_contents())
    assert page.locator("#map circle").count() == 90
    cells = page.locator("#matrix g g text").all_text_contents()
    assert sorted(map(int, cells)) == [1, 1, 29, 29, 30]
    assert page.locator("svg:has(polyline)").count() == 4 + 3  # and a curve for each label
    assert str(tmp_path) not in report.read_text()


def test_the_matrix_of_77_labels_is_legible(tiercnn, page, tmp_path):
    labels = [f"a_rather_long_name_of_intent_{number}" for number in range(77)] * 6
    texts = [f"About topic{label.rpartition('_')[2]} please" for label in labels]
    small_classifier(epochs=2).fit(texts, labels).save(tmp_path / "m")
    data = write_csv(tmp_path / "test.csv", ["text", "label"], texts, labels)
    tiercnn("evaluate", tmp_path / "m", data, "--report", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    frame = page.locator("#matrix").bounding_box()
    boxes = page.locator("#matrix > g > text[x]").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 77
    assert frame["width"] <= 1200
    assert all(box["height"] >= 10 and box["left"] >= frame["x"] for box in boxes)
    assert all(boxes[i]["bottom"] <= boxes[i + 1]["top"] + 1 for i in range(76))


@pytest.mark.parametrize("rows", [1, 3, 60])
def test_reports_on_few_rows_and_several_labels(tiercnn, tmp_path, rows):
    texts, labels = mixed_fruit(rows, seed=1)
    lines = [{"text": "", "label": ["pear"]}]
    lines += [{"text": x, "label": y} for x, y in zip(texts[1:], labels[1:], strict=True)]
    (data := tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, lines)))
    tiercnn("evaluate", FIXTURES / "v1-multi-label.tiercnn", data, "--report", tmp_path / "r.html")
    written = (tmp_path / "r.html").read_text()
    assert written.count('r="3.5"') == rows
    assert "nan" not in written.lower()


def test_the_explanation_page_keeps_markup_as_text(tiercnn, page, marked_up_model, tmp_path):
    text = f"{MARKUP} It was\nvery tropical."
    printed = tiercnn("explain", marked_up_model, text, "--html", tmp_path / "why.html", "--json")
    assert json.loads(printed.out)["label"] == MARKUP + "mango"
    page.goto((tmp_path / "why.html").as_uri())
    assert_nothing_ran(page)
    assert page.text_content(".text") == text
    assert page.text_content("h1").startswith(MARKUP + "mango")
    assert "tropical" in page.locator("mark").all_text_contents()


def test_the_terminal_shows_colour_but_not_the_texts_own_escapes(tiercnn, model_path, monkeypatch):
    text = "[red]It\x1b[2J was tropical, golden."
    plain = tiercnn("explain", model_path, text, "--label", "mango").out
    assert plain.startswith("mango (")
    assert "\x1b" not in plain
    assert "[red]It\\x1b[2J was tropical, golden." in plain
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    coloured = tiercnn("explain", model_path, text, "--label", "mango").out
    assert re.search(r"48;2;\d+;\d+;2[45]\dm(tropical|golden)", coloured)  # a blue background
    assert "\x1b[2J" not in coloured
