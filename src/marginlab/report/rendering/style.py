"""The look that all figures share, and their files."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from marginlab._files import replacing
from marginlab.report.analysis.labels import without_latex
from marginlab.report.rendering.fonts import Fonts
from marginlab.report.rendering.page import Page

# Okabe and Ito's colours, which stay apart under colour blindness. Markers repeat what colours say.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
MARKERS = "osD^vP*X<>h"
_EMS_IN_A_LETTER = 0.58
_MOST_INCHES_HIGH = 6.8
_MOST_PANEL_INCHES = 4.5


def figure_settings(page: Page, fonts: Fonts) -> Any:
    """All text has one size, so that none falls under the smallest."""
    return {
        "font.family": list(fonts.files),
        "font.size": page.figure_font_size,
        "axes.titlesize": "medium",
        "figure.labelsize": "medium",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#E6E6E6",
        "grid.linewidth": 0.6,
        "lines.linewidth": 1.2,
        "lines.markersize": 4,
        "legend.frameon": False,
        "legend.columnspacing": 1,
        "legend.handlelength": 2.5,
        "legend.handletextpad": 0.5,
        # Publishers want TrueType, but matplotlib can embed OpenType only as Type 3.
        "pdf.fonttype": 42 if all(file.lower().endswith(".ttf") for file in fonts.files.values()) else 3,
    }


def new_figure(
    width: float, height: float, rows: int = 1, columns: int = 1, **sharing: Any
) -> tuple[Figure, list[Any]]:
    # A PDF's point is a little longer than TeX's, and rounding must not push a figure into the margin.
    figure = Figure(
        figsize=(math.floor(width * 72 - 0.1) / 72, min(height, _MOST_INCHES_HIGH)), layout="constrained"
    )
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def panel_figure(
    page: Page,
    count: int,
    least_width: float,
    height: float,
    *,
    margin: float = 0.5,
    most_across: int = 3,
    **sharing: Any,
) -> tuple[Figure, list[Any]]:
    """Panels side by side where there is room, in one column if they fit it. `margin` is for the y labels."""
    across = max(1, min(count, most_across, int((page.text - margin) / least_width)))
    down = math.ceil(count / across)
    width = page.column if margin + across * least_width <= page.column else page.text
    # A lone panel that is much wider would only make its text small on a phone.
    width = min(width, margin + _MOST_PANEL_INCHES * across)
    figure, axes = new_figure(width, 0.3 + down * height, down, across, **sharing)
    for unused in axes[count:]:
        unused.set_visible(False)
    return figure, axes[:count]


def inches_of(letters: float, page: Page) -> float:
    return letters * _EMS_IN_A_LETTER * page.figure_font_size / 72


def literal(text: str, page: Page, inches: float) -> str:
    """A name as text, wrapped to a width.

    Matplotlib reads $…$ as a formula, and hides a legend entry that starts with an underscore.
    """
    text = without_latex(text).replace(" = ", "\u00a0=\u00a0")
    text = textwrap.fill(text, max(8, int(inches / inches_of(1, page))), max_lines=3, placeholder=" …")
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def widest(labels: Iterable[str]) -> float:
    """In inches, in the figures' font."""
    font = font_manager.FontProperties()
    lines = {line for label in labels for line in label.splitlines()}
    return max((text_to_path.get_text_width_height_descent(s, font, False)[0] for s in lines), default=0) / 72


def add_legend(owner: Any, handles: Mapping[str, Any], page: Page, inches: float) -> float:
    """Above a figure or a panel, in as many columns as fit. Returns the height that it takes."""
    if not handles:
        return 0
    labels = [literal(label, page, inches - inches_of(8, page)) for label in handles]
    for columns in range(len(labels), 0, -1):
        rows = math.ceil(len(labels) / columns)
        stacks = [labels[start : start + rows] for start in range(0, len(labels), rows)]
        if sum(widest(stack) + inches_of(7, page) for stack in stacks) <= inches:
            break
    above = (
        {"loc": "outside upper center"}
        if isinstance(owner, Figure)
        else {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
    )
    owner.legend(list(handles.values()), labels, ncols=len(stacks), **above)
    return (
        max(sum(1.5 + label.count("\n") for label in stack) for stack in stacks) * page.figure_font_size / 72
    )


def make_taller(figure: Figure, inches: float) -> None:
    figure.set_figheight(min(figure.get_figheight() + inches, _MOST_INCHES_HIGH))


def log_scale(axes: Any, side: str, most_ticks: int = 6) -> None:
    """With plain numbers, since raised exponents would be under the smallest size."""
    getattr(axes, f"set_{side}scale")("log", nonpositive="clip")
    low, high = sorted(getattr(axes, f"get_{side}lim")())
    getattr(axes, f"{side}axis").set(
        major_locator=LogLocator(
            subs=(1, 2, 5) if high < 10 ** (most_ticks / 3) * low else (1,), numticks=most_ticks
        ),
        major_formatter=FuncFormatter(lambda value, _: f"{value:g}"),
        minor_locator=NullLocator(),
    )


def save_figure(figure: Figure, stem: Path) -> bytes:
    """Write the PDF and the PNG, without dates, and return the PNG for the page."""
    png = stem.with_name(f"{stem.name}.png")
    with replacing(png) as temporary:
        figure.savefig(temporary, format="png", dpi=200)
    # The layout is settled, and working it out again would double the time.
    figure.set_layout_engine("none")
    with replacing(stem.with_name(f"{stem.name}.pdf")) as temporary:
        figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})
    return png.read_bytes()
