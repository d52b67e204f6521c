"""The look that all figures share, and their files."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from marginlab._files import replacing

WIDTH = 6.5
# Okabe and Ito's colours, which stay apart under colour blindness. Markers repeat what colours say.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
_MARKERS = "osD^vP*X<>h"
# A method keeps its colour from one figure to the next.
_FIXED = ("amm", "gamm", "linear-svm", "rbf-svm", "one-layer-net", "logitboost", "random-forest", "lvq")
SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "marginlab",
}


def new_figure(rows: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def looks(methods: list[str]) -> dict[str, dict[str, str]]:
    order = list(_FIXED) if set(methods) <= set(_FIXED) else methods
    return {
        method: {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
        for index, method in enumerate(order)
    }


def literal(text: str) -> str:
    """Matplotlib reads $…$ as a formula, and hides a legend entry that starts with an underscore."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def save_figure(figure: Figure, stem: Path) -> bytes:
    """Write the PDF and the PNG, without dates, and return an SVG for the page."""
    with replacing(stem.with_name(f"{stem.name}.png")) as temporary:
        figure.savefig(temporary, format="png", dpi=200)
    # The layout is settled, and working it out again would double the time.
    figure.set_layout_engine("none")
    with replacing(stem.with_name(f"{stem.name}.pdf")) as temporary:
        figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
