"""A table as Markdown, CSV and terminal text."""

import io

from marginlab.report.analysis.labels import without_latex
from marginlab.report.rendering.document import Bold, Table, Underlined
from marginlab.report.rendering.markup import markdown, to_csv

_TEXT_MARKS: dict[type[str], str] = {Bold: "* ", Underlined: "_ "}


def table_markdown(table: Table) -> str:
    def line(row: list[str]) -> str:
        return f"| {' | '.join(map(_markdown_cell, row))} |"

    rule = "".join("|--:" if align == "r" else "|---" for align in table.align) + "|"
    lines = [markdown(table.caption), "", line(table.header), rule, *map(line, table.rows)]
    if table.notes:
        lines += ["", markdown(" ".join(table.notes))]
    return "\n".join(lines).replace("\u00a0", " ") + "\n"


def _markdown_cell(cell: str) -> str:
    if isinstance(cell, Bold):
        return f"**{markdown(cell)}**"
    # Markdown has no underlining of its own, and GitHub strips <u>.
    return f"<ins>{markdown(cell)}</ins>" if isinstance(cell, Underlined) else markdown(cell)


def table_csv(table: Table) -> str:
    # The byte-order mark makes spreadsheets read ± as UTF-8.
    return "\ufeff" + to_csv([table.header, *table.rows]).replace("\u00a0", " ")


def table_text(table: Table) -> str:
    """A star stands for bold and an underscore for underlining, since type does not survive a pipe."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Layout
    from rich.text import Text

    layout = Layout(box=box.SIMPLE_HEAD, show_edge=False)
    for name, align in zip(table.header, table.align, strict=True):
        layout.add_column(Text(without_latex(name)), justify="right" if align == "r" else "left")
    for row in table.rows:
        layout.add_row(*(Text(_TEXT_MARKS.get(type(cell), "") + without_latex(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=200, color_system=None).print(layout)
    notes = without_latex("".join(f"{note}\n" for note in table.notes))
    return (text.getvalue() + notes).replace("\u00a0", " ")
