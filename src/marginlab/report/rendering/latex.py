"""Tables and figures as LaTeX: floats and bare tabulars for the user's paper, and the report's own."""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from marginlab.report.analysis.labels import without_latex
from marginlab.report.rendering.document import Bold, Chapter, Picture, Table, Underlined
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.table_layout import ColumnGroup, Layout, Size, fit, lines_of, without_mark
from marginlab.report.rendering.tex_widths import width

# What a float's rows may take of a page, beside a long caption.
_FLOAT_POINTS = 420
_HEAD_LINES = 3
# What a table may take of the report's own page, and of its width. A wide one reaches into the margins.
_PAGE_POINTS, _RULE_POINTS = 620, 5
_REPORT_PAGE = Page(text=7.3)
# In points, at a size of 10.
_WIDEST_WORD = 100

Piece = tuple[ColumnGroup, list[list[str]]]


def table_tex(table: Table, page: Page) -> str:
    """One float, or several for a long table, since longtable does not work in two columns."""
    layout = fit(table, page)
    name = "table*" if page.spans_columns(layout.inches) else "table"
    lines = [r"% Needs \usepackage{booktabs}."]
    floats = _floats(table, layout)
    for number, pieces in enumerate(floats):
        continued = r"\addtocounter{table}{-1}\caption[]{Continued.}"
        lines += [rf"\begin{{{name}}}[!{'tp' if '*' in name and page.column < page.text else 'htbp'}]"]
        lines += [r"\centering", continued if number else _caption(table), r"\smallskip", _setup(layout.size)]
        lines += [*_tabulars(table, layout, pieces), *(_notes(table) if pieces is floats[-1] else ())]
        lines += [rf"\end{{{name}}}"]
    return "\n".join(lines) + "\n"


def tabular_tex(table: Table, page: Page) -> str:
    """Without float or caption, in a group that keeps its font size to itself."""
    layout = fit(table, page)
    note = rf"% Needs \usepackage{{booktabs}}, and a width of {math.ceil(100 * layout.inches) / 100:g}in."
    body = _tabulars(table, layout, [(block, table.rows) for block in layout.blocks])
    return "\n".join([note, rf"{{{_setup(layout.size)}%", *body]) + "}%\n"


def report_table_tex(table: Table) -> str:
    """For the report's own page, where a table stays in its place and a long one runs over pages."""
    layout = fit(table, Page())
    if layout.size.stacked or len(layout.blocks) > 1:
        layout = fit(table, _REPORT_PAGE)
    height = (
        1.2 * layout.size.points * sum(lines_of(row, layout.blocks[0], layout.size) for row in table.rows)
    )
    height += _RULE_POINTS * sum(map(table.starts_a_group, range(len(table.rows))))
    if height <= _PAGE_POINTS and len(layout.blocks) == 1:
        body = "\n".join(_tabulars(table, layout, [(layout.blocks[0], table.rows)]))
        lines = [_caption(table), _setup(layout.size), rf"\makebox[\linewidth]{{{body}}}", *_notes(table)]
        return "\n".join([r"\begin{inplace}{table}", *lines, r"\end{inplace}"])
    lines = [rf"\begingroup{_setup(layout.size)}"]
    lines += [r"\setlength{\LTleft}{0pt plus 1fill minus 0.4in}\setlength{\LTright}{\LTleft}"]
    for number, block in enumerate(layout.blocks):
        head = _head(table, block, layout)
        begin = rf"\begin{{longtable}}{{{_columns(table, block)}}}"
        if number == 0:
            lines += [begin, rf"{_caption(table)}\\"]
        else:
            lines += [r"\addtocounter{table}{-1}", begin]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"]
        lines += [*_body(table, table.rows, block, layout.size), r"\end{longtable}"]
    return "\n".join([*lines, *_notes(table), r"\endgroup"])


def section_tex(section: Chapter, page: Page) -> str:
    """Without its heading, for the user's appendix."""
    texts = (tex(text) + "\n" for text in (*section.paragraphs, *section.points))
    return "\n".join([*texts, *(table_tex(table, page) for table in section.tables)])


def figure_tex(picture: Picture, page: Page) -> str:
    """The figure is drawn at its final size, so nothing scales it."""
    name = "figure*" if page.spans_columns(picture.inches) else "figure"
    lines = [
        r"% Needs \usepackage{graphicx}, and the report's folder in \graphicspath.",
        *(rf"\begin{{{name}}}[!tbp]", r"\centering", rf"\includegraphics{{figures/{picture.name}.pdf}}"),
        *(rf"\caption{{{tex(picture.caption)}}}\label{{fig:{picture.name}}}", rf"\end{{{name}}}"),
    ]
    return "\n".join(lines) + "\n"


def _floats(table: Table, layout: Layout) -> list[list[Piece]]:
    most = int(_FLOAT_POINTS / (1.2 * layout.size.points))
    floats: list[list[Piece]] = []
    free = 0
    for block in layout.blocks:
        head = _HEAD_LINES - 1 + sum(lines_of(line, block, layout.size) for line in layout.header)
        for rows, lines in _stretches(table.rows, block, layout.size, max(1, most - head)):
            if head + lines > free:
                floats.append([])
                free = most
            floats[-1].append((block, rows))
            free -= head + lines
    return floats


def _stretches(
    rows: list[list[str]], block: ColumnGroup, size: Size, most: int
) -> Iterator[tuple[list[list[str]], int]]:
    """Runs of rows of about equal height, each with its number of lines."""
    heights = [lines_of(row, block, size) for row in rows]
    even = math.ceil(sum(heights) / math.ceil(sum(heights) / most)) if rows else 0
    start = 0
    for end in range(1, len(rows)):
        if sum(heights[start:end]) >= even or sum(heights[start : end + 1]) > most:
            yield rows[start:end], sum(heights[start:end])
            start = end
    yield rows[start:], sum(heights[start:])


def _caption(table: Table) -> str:
    return rf"\caption{{{tex(table.caption)}}}\label{{tab:{table.name}}}"


def _notes(table: Table) -> list[str]:
    return [rf"\par\smallskip{{\footnotesize {tex(' '.join(table.notes))}\par}}"] if table.notes else []


def _setup(size: Size) -> str:
    return rf"{size.command}\setlength{{\tabcolsep}}{{{size.padding}pt}}"


def _tabulars(table: Table, layout: Layout, pieces: list[Piece]) -> Iterator[str]:
    for number, (block, rows) in enumerate(pieces):
        if number > 0:
            yield r"\par\medskip\noindent"
        yield rf"\begin{{tabular}}{{{_columns(table, block)}}}"
        yield from _head(table, block, layout)
        yield from _body(table, rows, block, layout.size)
        yield from (r"\bottomrule", r"\end{tabular}")


def _body(table: Table, rows: list[list[str]], block: ColumnGroup, size: Size) -> Iterator[str]:
    """A part of a table names its first group again."""
    part = replace(table, rows=rows)
    for index, row in enumerate(part.printed_rows()):
        if part.starts_a_group(index):
            yield r"\midrule"
        yield _row(table, row, block, size)


def _columns(table: Table, block: ColumnGroup) -> str:
    kinds = (
        f"p{{{block.wrapped[column]:.1f}pt}}"
        if column in block.wrapped
        else table.align[column].replace("p", "l")
        for column in block.columns
    )
    return f"@{{}}{''.join(kinds)}@{{}}"


def _head(table: Table, block: ColumnGroup, layout: Layout) -> list[str]:
    return [r"\toprule", *(_row(table, line, block, layout.size) for line in layout.header), r"\midrule"]


def _row(table: Table, row: list[str], block: ColumnGroup, size: Size) -> str:
    cells = []
    for column in block.columns:
        cell, wraps = row[column], column in block.wrapped
        number = cell if wraps else without_mark(cell)
        lines = [_breakable(number)] if wraps else list(map(tex, size.lines(number)))
        lines = [line.replace("~$\\pm$~", "$\\pm$".join([size.spaces[0]] * 2)) for line in lines]
        text = rf"\textbf{{{lines[0]}}}" if isinstance(cell, Bold) else lines[0]
        text = rf"\underline{{{text}}}" if isinstance(cell, Underlined) else text
        if mark := cell[len(number) :]:
            text += rf"\rlap{{{tex(mark)}}}"
        if len(lines) > 1:
            text = rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{lines[1]}\end{{tabular}}"
        ragged = r"\raggedleft " if table.align[column] == "r" else r"\raggedright "
        cells.append(ragged + text if wraps else text)
    # \raggedright redefines \\, so such rows end with \tabularnewline.
    return " & ".join(cells) + (r" \tabularnewline" if block.wrapped else r" \\")


def _breakable(cell: str) -> str:
    """TeX will not hyphenate a name, so a long word gets places where it may break if it must."""
    if without_latex(cell) != cell:
        return tex(cell)
    words = unicodedata.normalize("NFC", cell).split(" ")
    return " ".join(
        r"\penalty9999{}".join(map(tex, word)) if width(word, 10) > _WIDEST_WORD else tex(word)
        for word in words
    )
