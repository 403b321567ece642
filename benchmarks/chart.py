"""Accuracy against speed: a panel for each data set, a point for each system."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

TITLES = {"amazon": "Amazon sample", "dbpedia": "DBpedia sample", "banking77": "Banking77"}
MARKS = {
    "tiercnn": ("o", "#c2410c"),
    "tiercnn, one tier": ("o", "#fb923c"),
    "fastText": ("s", "#1d4ed8"),
    "fastText, tuned": ("s", "#93c5fd"),
    "TF-IDF + LinearSVC": ("^", "#15803d"),
    "TF-IDF with characters": ("^", "#86efac"),
    "model2vec": ("D", "#7e22ce"),
    "plain PyTorch": ("v", "#64748b"),
    "MiniLM fine-tuned": ("P", "#0f172a"),
}


def draw(results: dict[str, dict[str, dict[str, float]]], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    points = {}
    for panel, (name, systems) in zip(panels, results.items(), strict=True):
        for system, figures in systems.items():
            marker, color = MARKS[system]
            place = figures["warm_1"], 100 * figures["accuracy"]
            points[system] = panel.scatter(*place, 70, color, marker, zorder=2)
        panel.set(title=TITLES[name], xscale="log", xlabel="texts a second, one thread, warm")
        panel.margins(0.1)
        panel.grid(color="#e2e8f0")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("test accuracy, %")
    figure.legend(
        points.values(),
        points,
        loc="outside lower center",
        ncols=len(points),
        frameon=False,
        columnspacing=1,
        handletextpad=0,
    )
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tiercnn"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
