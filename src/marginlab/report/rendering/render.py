"""Write a report as files of tables and figures, LaTeX, PDF, HTML and a headline for the terminal."""

import base64
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import jinja2
import matplotlib

from marginlab._files import write_text
from marginlab.report.analysis.labels import without_latex
from marginlab.report.analysis.results import Results
from marginlab.report.rendering import latex, style
from marginlab.report.rendering.document import Bold, Section, Table
from marginlab.report.rendering.macros import macros
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.pdf import compile_pdf
from marginlab.report.rendering.sections import sections_of
from marginlab.report.rendering.table_files import table_csv, table_markdown, table_text
from marginlab.report.rendering.tables import main_tables
from marginlab.study import freshness, paths


def write_report(results: Results, folder: Path | None = None) -> None:
    """A report in another `folder` than the study's own leaves nothing behind in the study."""
    plan, page, own_folder = results.plan, Page.of(results.output), paths.REPORTS / results.plan.study
    folder = folder or own_folder
    # A user's own matplotlibrc must not change the report.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with (
        matplotlib.rc_context(defaults | style.figure_settings(page, results.output.font)),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sections = sections_of(results, page)
        for name in paths.REPORT_FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir(parents=True)
        images = {}
        for picture in (picture for section in sections for picture in section.pictures):
            png = style.save_figure(picture.figure, folder / "figures" / picture.name)
            images[picture.name] = base64.b64encode(png).decode()
            write_text(folder / "figures" / f"{picture.name}.tex", latex.figure_tex(picture, page))
    for table in (table for section in sections for table in section.tables):
        _write_table(table, page, folder / "tables")
    write_text(folder / "tables" / "_macros.tex", macros(results))
    shown = [replace(each, tables=[table for table in each.tables if table.shown]) for each in sections]
    for name in ("report.tex", "index.html"):
        write_text(
            folder / name,
            without_latex(_template(name).render(title=plan.title, sections=shown, images=images)),
        )
    has_pdf = compile_pdf(folder)
    if folder == own_folder:
        write_text(paths.headline(plan.study), _headline(results, sections[0], folder, has_pdf))
        freshness.stamp_report(plan, results.records)


def _write_table(table: Table, page: Page, folder: Path) -> None:
    texts = {
        "tex": latex.table_tex(table, page),
        "tabular.tex": latex.tabular_tex(table, page),
        "md": table_markdown(table),
        "csv": table_csv(table),
    }
    for suffix, text in texts.items():
        write_text(folder / f"{table.name}.{suffix}", text)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=name.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"tex": tex, "table": latex.report_table_tex}
    environment.tests["bold"] = lambda text: isinstance(text, Bold)
    return environment.get_template(f"{name}.jinja")


def _headline(results: Results, in_short: Section, folder: Path, has_pdf: bool) -> str:
    parts = []
    for grid in results.grids():
        if not grid.started:
            parts.append(f"{grid.title}: not run.")
            continue
        title = f"{grid.title}: test {grid.metric.label}{', %' * grid.metric.in_percent} (* best)"
        parts += [f"{title}\n{table_text(table)}" for table in main_tables(grid)]
    parts += [paragraph for paragraph in in_short.paragraphs if not paragraph.startswith("Below")]
    parts.append(f"Report: {folder / 'index.html'}" + f" and {folder / 'report.pdf'}" * has_pdf)
    return "\n".join(parts)
