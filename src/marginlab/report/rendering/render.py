"""Write a report as files of tables and figures, LaTeX, PDF, HTML and a headline for the terminal."""

import base64
import json
import shutil
import warnings
from pathlib import Path

import jinja2
import matplotlib

from marginlab._files import write_text
from marginlab._words import say
from marginlab.report.analysis.labels import without_latex
from marginlab.report.analysis.results import Results
from marginlab.report.rendering import latex, style
from marginlab.report.rendering.document import Bold, Chapter, Table, Titled, Underlined
from marginlab.report.rendering.figure_files import FigureFiles
from marginlab.report.rendering.folder import staged
from marginlab.report.rendering.fonts import choose_fonts
from marginlab.report.rendering.macros import MACROS, macros
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.pdf import compile_pdf
from marginlab.report.rendering.sections import contents_of
from marginlab.report.rendering.table_files import table_csv, table_markdown, table_text
from marginlab.report.rendering.tables import bold_places, main_table, underlined_places
from marginlab.study import freshness, paths


def write_report(results: Results, folder: Path | None = None) -> None:
    """A report in another `folder` than the study's own leaves nothing behind in the study."""
    plan, own_folder = results.plan, paths.REPORTS / results.plan.study
    folder = folder or own_folder
    names = [plan.settings, plan.report, [data.classes for data in plan.data.values()]]
    fonts = choose_fonts(results.output.font, json.dumps(names, ensure_ascii=False))
    figures = FigureFiles(results, fonts, folder / "figures" if folder == own_folder else None)
    with staged(folder, is_whole=True) as stage:
        write_text(stage / "tables" / MACROS, macros(results, folder / "tables" / MACROS))
        in_short = _write_documents(results, figures, stage)
        has_pdf = compile_pdf(stage, folder)
    figures.remember()
    if not has_pdf and (pdf := folder / paths.REPORT_PDF).exists():
        say(f"{pdf} is an earlier report's. Building it again needs a working pdflatex.")
    if folder == own_folder:
        write_text(paths.headline(plan.study), _headline(results, in_short, folder, has_pdf))
        freshness.report(plan, results.records).stamp()
        results.cache.save()


def _write_documents(results: Results, figures: FigureFiles, folder: Path) -> Chapter:
    """Returns the first page."""
    plan, page, fonts = results.plan, Page.of(results.output), figures.fonts
    # A user's own matplotlibrc must not change the report.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | style.figure_settings(page, fonts)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        body, appendix, owners = contents_of(results, page)
        sections, images = [*body, *appendix], {}
        for picture in (picture for section in sections for picture in section.pictures):
            png = figures.write(picture, owners.get(picture.name), folder / "figures")
            images[picture.name] = base64.b64encode(png).decode()
            write_text(folder / "figures" / f"{picture.name}.tex", latex.figure_tex(picture, page))
    if fonts.missing and images:
        body[0].notes.append(
            f"No installed font has the characters {fonts.missing}, so the figures show boxes in their place."
        )
    for table in (table for section in sections for table in section.tables):
        _write_table(table, page, folder / "tables")
    write_text(folder / "tables" / "_setup.tex", latex.section_tex(appendix[0], page))
    appendix = [section for section in appendix if not section.is_empty]
    for name in ("report.tex", "index.html"):
        text = _template(name).render(title=plan.title, body=body, appendix=appendix, images=images)
        write_text(folder / name, without_latex(text))
    return body[0]


def copy_to_gallery(folder: Path, *, tables: Path, figures: Path) -> None:
    """Copy a report's tables and figures for `snakemake --report`.

    Snakemake deletes a job's output folders before it runs, so it cannot be given the real ones.
    """
    for gallery, pattern in ((tables, "tables/*.csv"), (figures, "figures/*.png")):
        gallery.mkdir(parents=True, exist_ok=True)
        for file in folder.glob(pattern):
            shutil.copyfile(file, gallery / file.name)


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
    environment.tests["table"] = lambda exhibit: isinstance(exhibit, Table)
    environment.tests["titled"] = lambda text: isinstance(text, Titled)
    environment.tests["bold"] = lambda text: isinstance(text, Bold)
    environment.tests["underlined"] = lambda text: isinstance(text, Underlined)
    return environment.get_template(f"{name}.jinja")


def _headline(results: Results, in_short: Chapter, folder: Path, has_pdf: bool) -> str:
    parts = []
    for grid in results.grids():
        if not grid.started:
            parts.append(f"{grid.title}: not run.")
            continue
        title = f"{grid.title}: test {grid.metric.label}"
        if grid.metric.in_percent:
            title += ", %"
        if underlined_places(grid, grid.metric):
            title += " (* best; _ not significantly worse)"
        elif bold_places(grid, grid.metric):
            title += " (* best)"
        parts.append(f"{title}\n{table_text(main_table(grid))}")
    parts += map(without_latex, [*in_short.paragraphs, *in_short.points, *in_short.notes])
    pdf = f" and {folder / paths.REPORT_PDF}" if has_pdf else ""
    parts.append(f"Report: {folder / 'index.html'}{pdf}")
    return "\n".join(parts)
