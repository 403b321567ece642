"""Results as tables on standard output."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tiercnn.errors import counted, listing
from tiercnn.reports.notices import printable
from tiercnn.tasks import TASKS
from tiercnn.tasks.metrics import METRIC_NAMES, figure, span, with_interval
from tiercnn.tasks.task import Task

Report = dict[str, Any]


def print_json(report: Report) -> None:
    print(json.dumps(report, indent=2))


def print_table(
    headings: Sequence[str] | None, rows: Iterable[Sequence[Any]], left: int = 1
) -> None:
    """The first `left` columns hold text and the rest figures. Nothing is read as markup."""
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    table = Table(box=None, show_header=headings is not None, pad_edge=False)
    for number, heading in enumerate(headings or [""] * len(cells[0])):
        justify: Any = "left" if number < left else "right"
        table.add_column(Text(printable(heading)), justify=justify, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console()
    if not console.is_terminal:  # a pipe has no width to wrap to
        console.width = 10_000
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def scores_line(scores: Report, task: Task) -> str:
    figures = ", ".join(with_interval(name, scores) for name in task.headline_metrics)
    brackets = ", with 95% intervals" * ("intervals" in scores)
    doubt = f" (may be inflated: {scores['inflated']})" if scores.get("inflated") else ""
    return f"{figures} on {counted(scores['rows'], 'row')}{brackets}{doubt}"


def place_line(place: Report) -> str:
    """Where a row is, and its kept cells. A line is easier to find than a row."""
    shown = {k: v for k, v in place.items() if k != "row" or "line" not in place}
    return printable(", ".join(f"{name} {cell}" for name, cell in shown.items()))


def teacher_line(record: Report) -> str:
    """What a model's teacher was, what it read, and the steps that were kept."""
    kinds = {"unlabelled": "unlabelled text", "made": "synthetic text"}
    texts = [counted(record[key], kind) for key, kind in kinds.items() if record[key]]
    steps = ", ".join(record["steps"]) or "no other step"
    return (
        f"Taught by {record['source']} ({record['level']}) on {' and '.join(texts)}, with {steps}."
    )


def print_training(report: Report, output: Path, seconds: float) -> None:
    """`report` is the model's description."""
    training, size = report["training"], output.stat().st_size / 1e6
    print(printable(f"Saved {output} ({size:.1f} MB) after {seconds:.0f} s."))
    if "teacher" in training:
        print(printable(teacher_line(training["teacher"])))
        _print_pool(training["teacher"].get("pool_shares"), report["settings"].get("class_shares"))
    if training["validation"]:
        scores = scores_line(training["validation"], TASKS[report["task"]])
        print(f"Kept epoch {training['best_epoch']}, with validation {scores}.")
    else:
        print("No rows were held out for validation, so there is no score: use `tiercnn evaluate`.")


def _print_pool(shares: list[Any] | None, stated: Report | None) -> None:
    if not shares:
        return
    ranked = [f"{label} {share:.1%}" for label, share in sorted(shares, key=lambda x: -x[1])]
    if len(ranked) > 12:
        ranked[8:-3] = [f"({len(ranked) - 11:,} more)"]
    print(printable(f"The unlabelled texts went to: {', '.join(ranked)}."))
    if never := [label for label, share in shares if not share]:
        print(printable(f"Never predicted: {listing(never, 20)}."))
    if not stated:
        print("If a class is far rarer or commoner than that, say so with --class-shares.")


def print_estimate(report: Report) -> None:
    rows = [
        [label, f"{x['share']:.1%}", span("share", [x["low"], x["high"]])]
        for label, x in report["shares"].items()
    ]
    print_table(["label", f"share of {counted(report['rows'], 'text')}", "95% interval"], rows)


def print_cross_validation(scores: Report) -> None:
    rows, doubt = [], scores.pop("inflated", None)
    for name, score in scores.items():
        figures = score["mean"], score["spread"], min(score["folds"]), max(score["folds"])
        cells = [figure(name, x) for x in figures]
        rows.append([METRIC_NAMES[name], *cells, span(name, score["interval"])])
    folds = counted(len(score["folds"]), "fold")
    print_table([folds, "mean", "standard deviation", "lowest", "highest", "95% interval"], rows)
    if doubt:
        print(f"These may be inflated: {doubt}.")


def print_filtering(tally: Report, output: Path) -> None:
    read, kept = tally["read"], tally["kept"]
    print(
        f"Read {counted(read, 'record')} in {counted(tally['files'], 'file')}; "
        f"{tally['without_text']:,} without text. Kept {kept:,} ({kept / max(read, 1):.1%}) in "
        f"{printable(output)}."
    )
    if rows := [[f"{x:.12g}", f"{n:,}", f"{n / read:.1%}"] for x, n in tally["thresholds"].items()]:
        print()
        print_table(["--" + tally["option"].replace("_", "-"), "would keep", "share"], rows, left=0)


def print_neighbors(report: Report) -> None:
    for number, (query, lists) in enumerate(report.items()):
        cells = [[f"{x['cosine']:.2f} {x['word']}" for x in found] for found in lists.values()]
        if number:
            print()
        rows = [["", *row] for row in zip(*cells, strict=True)]
        print_table([query, *lists], rows, left=3)


def print_description(report: Report) -> None:
    if "training" not in report:  # it is the origin of some vectors
        print_table(None, report.items(), left=2)
        return
    training, validation = report["training"], report["training"].get("validation")
    labels = report["labels"]
    rows = [
        ["task", report["task"]],
        ["labels", f"{len(labels):,}: {listing(labels, 20)}" if labels else "none"],
        ["vectors", report["settings"].get("vectors")],
        ["vocabulary", f"{report['vocabulary']:,} tokens x {report['word_dimensions']}"],
    ]
    for name, tier in zip(("first tier", "second tier"), report["tiers"], strict=False):
        widths = ", ".join(map(str, tier["widths"]))
        rows.append([name, f"widths {widths} x {tier['filters']} filters, {tier['activation']}"])
    if thresholds := report["thresholds"]:
        ends = dict.fromkeys(f"{x:.3g}" for x in (min(thresholds), max(thresholds)))
        rows.append(["threshold", " to ".join(ends)])
    rows += [
        ["embedding", f"{report['dimensions']} dimensions"],
        ["language", report["language"]],
        ["text columns", listing(report["text_columns"]) or "none remembered"],
        ["trained on", counted(training.get("rows", 0), "row")],
        ["started from", training.get("from", "no other model")],
        ["teacher", teacher_line(training["teacher"]) if "teacher" in training else "none"],
        ["epoch kept", f"{training.get('best_epoch')} of {report['settings'].get('epochs')}"],
        ["validation", scores_line(validation, TASKS[report["task"]]) if validation else "none"],
        ["file", f"{report['bytes'] / 1e6:.1f} MB, format version {report['format_version']}"],
        ["checksum", report["checksum"]],
    ]
    print_table(None, rows, left=2)


def print_data_check(report: Report) -> None:
    rows = []
    for file in report["files"]:
        traits = [file["format"], file["compression"], file["encoding"]]
        traits += [f"{key} {file[key]!r}" for key in ("delimiter", "sheet") if file[key]]
        traits += [file["quote"] not in (None, "double") and f"quote {file['quote']}"]
        traits += [file["header_rows"] > 1 and f"{file['header_rows']} header rows"]
        traits += ["no header" if file["header"] is False else None]
        rows.append(["file", f"{file['path']}: {', '.join(filter(None, traits))}"])
        columns = f"text {listing(file['text_columns'])}, label {file['label_column']!r}"
        rows.append(["columns", columns])
    others = f"{report['unlabelled_rows']:,} with no label, {report['null_texts']:,} with no text"
    rows += [
        ["rows", f"{report['rows']:,} usable, {report['blank_texts']:,} of them blank"],
        ["others", others],
        ["words a text", "{least:,} to {most:,}, median {median:,.0f}".format(**report["words"])],
        ["repeated texts", counted(report["repeated_rows"], "row")],
    ]
    if (unknown := report["unknown_token_share"]) is not None:
        rows.append(["unknown tokens", f"{unknown:.1%} by the default vectors"])
    for kept, others in report["merged_spellings"].items():
        rows.append(["respelled", f"{listing(others)} as {kept!r}"])
    for conflict in report["conflicts"]:
        rows.append(["conflict", f"{conflict['text'][:60]!r} is {listing(conflict['labels'])}"])
        rows += [["", f"  {place_line(place)}"] for place in conflict["rows"]]
    if "scores" in report:
        spread = "{least:.6g} to {most:.6g}, median {median:.6g}, mean {mean:.6g}"
        rows.append(["scores", spread.format(**report["scores"])])
    print_table(None, rows, left=2)

    counts = [[x, f"{n:,}", f"{n / report['rows']:.1%}"] for x, n in report["labels"].items()]
    if len(counts) > 30:
        counts[20:-5] = [[f"({len(counts) - 25:,} more)", "", ""]]
    if counts:
        print()
        print_table(["label", "rows", "share"], counts)
    print()
    for problem in report["problems"] or ["No problems found."]:
        print(printable(problem))
