"""A table as LaTeX, Markdown, CSV and terminal text."""

import io

from marginlab.report.rendering.document import Bold, Table
from marginlab.report.rendering.markup import markdown, tex, to_csv

_MOST_ROWS_ON_A_PAGE = 42
# How many characters fit across a 6.5-inch page at each size.
_SIZES = (("", 96), (r"\small", 104), (r"\footnotesize", 112), (r"\scriptsize", 128), (r"\tiny", 10_000))
_PROSE_WIDTH = 46


def table_tex(table: Table) -> str:
    widths = [
        max(len(row[index]) for row in (table.header, *table.rows)) for index in range(len(table.align))
    ]
    wraps = [align == "p" and width > _PROSE_WIDTH for align, width in zip(table.align, widths, strict=True)]
    fixed = sum(width + 2 for width, wrap in zip(widths, wraps, strict=True) if not wrap)
    size, room = next(entry for entry in _SIZES if fixed + _PROSE_WIDTH * sum(wraps) <= entry[1])
    share = (1 - fixed / min(room, 150)) / max(1, sum(wraps))
    columns = "".join(
        rf"p{{{share:.2f}\linewidth}}" if wrap else align.replace("p", "l")
        for align, wrap in zip(table.align, wraps, strict=True)
    )
    setup = rf"{size}\setlength{{\tabcolsep}}{{{3 if size else 5}pt}}"
    caption = rf"\caption{{{tex(table.caption)}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", _tex_row(table.header, wraps), r"\midrule"]
    body = [*(_tex_row(row, wraps) for row in table.rows), r"\bottomrule"]
    if len(table.rows) > _MOST_ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}.",
            rf"\begingroup{setup}\setlength{{\LTcapwidth}}{{\linewidth}}",
            rf"\begin{{longtable}}{{@{{}}{columns}@{{}}}}",
            *(rf"{caption}\\", *head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\end{longtable}\endgroup",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs}.",
            *(r"\begin{table}[!htbp]", r"\centering", caption, setup),
            *(rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *head, *body, r"\end{tabular}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _tex_row(row: list[str], wraps: list[bool]) -> str:
    cells = [rf"\textbf{{{tex(cell)}}}" if isinstance(cell, Bold) else tex(cell) for cell in row]
    # \raggedright redefines \\, so rows end with \tabularnewline.
    ragged = [rf"\raggedright {cell}" if wrap else cell for cell, wrap in zip(cells, wraps, strict=True)]
    return " & ".join(ragged) + (r" \tabularnewline" if any(wraps) else r" \\")


def table_markdown(table: Table) -> str:
    def line(row: list[str]) -> str:
        cells = (f"**{markdown(cell)}**" if isinstance(cell, Bold) else markdown(cell) for cell in row)
        return f"| {' | '.join(cells)} |"

    rule = "".join("|--:" if align == "r" else "|---" for align in table.align) + "|"
    lines = [markdown(table.caption), "", line(table.header), rule, *map(line, table.rows)]
    return "\n".join(lines).replace("\u00a0", " ") + "\n"


def table_csv(table: Table) -> str:
    # The byte-order mark makes spreadsheets read ± as UTF-8.
    return "\ufeff" + to_csv([table.header, *table.rows]).replace("\u00a0", " ")


def table_text(table: Table) -> str:
    """The best values carry a star, which survives a pipe where bold type does not."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Layout
    from rich.text import Text

    layout = Layout(box=box.SIMPLE_HEAD, show_edge=False)
    for name, align in zip(table.header, table.align, strict=True):
        layout.add_column(Text(name), justify="right" if align == "r" else "left")
    for row in table.rows:
        layout.add_row(*(Text(f"* {cell}" if isinstance(cell, Bold) else cell) for cell in row))
    text = io.StringIO()
    Console(file=text, width=200, color_system=None).print(layout)
    return text.getvalue().replace("\u00a0", " ")
