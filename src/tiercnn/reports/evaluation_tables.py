"""What `evaluate` prints on a terminal."""

import shlex

from tiercnn.reports.comparison import change, place_of, verdict
from tiercnn.reports.notices import printable
from tiercnn.reports.terminal import Report, place_line, print_table, scores_line
from tiercnn.tasks import TASKS
from tiercnn.tasks.metrics import METRIC_NAMES, figure
from tiercnn.tasks.task import Task

_CHANGED_CLASSES, _CHANGED_ROWS = 8, 10  # of each kind


def print_evaluation(report: Report, task_name: str) -> None:
    if (task := TASKS[task_name]).has_labels:
        print(f"{scores_line(report, task)}; calibration error {report['calibration_error']:.1%}\n")
        _print_classes(report)
        _print_coverage(report["coverage"])
    else:
        print(scores_line(report, task))
    if "target" in report:
        print(f"\n{target_line(report['target'])}")
    if "against" in report:
        _print_comparison(report, task)


def target_line(target: Report) -> str:
    asked = f"{100 * target['asked']:.4g}%"
    if "label" in target:
        return _threshold_line(target, asked)
    if target["threshold"] is None:
        return f"No threshold reaches an accuracy of {asked} on these rows."
    kept, right = (
        "{:.1%} (95% interval {:.1%} to {:.1%})".format(target[key], *target[f"{key}_interval"])
        for key in ("kept", "accuracy")
    )
    return (
        f"For {asked}, use --min-probability {target['threshold']:g}: it keeps {kept}, with an "
        f"accuracy of {right}. It was chosen on these rows, so expect a little less on others."
    )


def _threshold_line(target: Report, asked: str) -> str:
    aim = f"a {target['metric']} of {asked} for {target['label']!r}"
    if target["threshold"] is None:
        return f"No threshold reaches {aim} on these rows."
    precision, recall = (
        "{:.1%} ({:.1%} to {:.1%})".format(target[key], *target[f"{key}_interval"])
        for key in ("precision", "recall")
    )
    given = shlex.quote(printable(f"{target['label']}={target['threshold']}"))
    low, high = target["threshold_interval"]
    return (
        f"For {aim}, use --threshold {given}. It has a precision of {precision} and a recall of "
        f"{recall}, with 95% intervals. Other such rows could give a threshold from {low:.2g} to "
        f"{high:.2g}. It was chosen on these rows, so expect a little less on others."
    )


def _print_classes(report: Report) -> None:
    figures = "precision", "recall", "f1", "average_precision"
    rows = [
        [c["label"], *("" if c[k] is None else f"{c[k]:.1%}" for k in figures), f"{c['rows']:,}"]
        for c in report["classes"]
    ]
    print_table(["label", "precision", "recall", "F1", "average precision", "rows"], rows)
    if report["confusions"]:
        print("\nCommonest confusions")
        confusions = [[c["label"], c["predicted"], f"{c['rows']:,}"] for c in report["confusions"]]
        print_table(["label", "predicted as", "rows"], confusions, left=2)


def _print_coverage(levels: list[Report]) -> None:
    distinct = {x["coverage"]: x for x in reversed(levels) if x["coverage"]}
    rows = [
        [f"{x['min_probability']:g}", f"{x['coverage']:.1%}", f"{x['accuracy']:.1%}"]
        for x in reversed(distinct.values())
    ]
    if rows:
        print("\nCoverage")
        print_table(["--min-probability", "kept", "right"], rows, left=0)


def _print_comparison(report: Report, task: Task) -> None:
    old, rows = report["against"], []
    print(f"\nAgainst {printable(old['model'])}")
    for name in task.headline_metrics:
        difference, ends = old["differences"][name].values()
        scores = figure(name, old[name]), figure(name, report[name]), change(name, difference)
        interval = " to ".join(change(name, end) for end in ends)
        rows.append([METRIC_NAMES[name], *scores, interval, verdict(name, ends)])
    print_table(["", "old", "new", "change", "95% interval", ""], rows)
    if old.get("inflated"):
        print(f"The old scores may be inflated: {old['inflated']}.")
    if not task.has_labels:
        return
    print(f"Rows fixed: {old['fixed']:,}. Rows broken: {old['broken']:,}.")
    if len(changed := [x for x in old["classes"] if x["difference"]]) > 2 * _CHANGED_CLASSES:
        del changed[_CHANGED_CLASSES:-_CHANGED_CLASSES]
    if changed:
        print("\nLargest changes by label")
        rows = [
            [x["label"], f"{x['f1']:.1%}", change("f1", x["difference"]), x["fixed"], x["broken"]]
            for x in changed
        ]
        print_table(["label", "old F1", "change", "fixed", "broken"], rows)
    for kind in filter(old.get, ("broken", "fixed")):
        shown = old[f"{kind}_rows"][:_CHANGED_ROWS]
        print(f"\n{kind.title()}" + f" (the first {len(shown)})" * (len(shown) < old[kind]))
        keys = "label", "old", "new"
        rows = [
            [place_line(place_of(x)), *(", ".join(map(str, x[k])) for k in keys), x["text"][:60]]
            for x in shown
        ]
        print_table(["", *keys, "text"], rows, left=5)
