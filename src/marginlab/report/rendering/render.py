"""Assemble a report, and write it as LaTeX, PDF, HTML and a headline for the terminal."""

import base64
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import jinja2
import matplotlib

from marginlab._files import replacing, write_text
from marginlab._words import say
from marginlab.report.analysis.results import Results
from marginlab.report.rendering import style
from marginlab.report.rendering.candidates import candidate_tables
from marginlab.report.rendering.charts import charts
from marginlab.report.rendering.contrasts import contrast_tables
from marginlab.report.rendering.correlations import bounds_section
from marginlab.report.rendering.document import Bold, Section
from marginlab.report.rendering.findings import claims_section, opening
from marginlab.report.rendering.macros import macros
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.planes import decision_regions, weights_data
from marginlab.report.rendering.provenance import provenance
from marginlab.report.rendering.table_files import table_csv, table_markdown, table_tex, table_text
from marginlab.report.rendering.tables import detail_tables, main_tables
from marginlab.study import freshness, paths

_NET_NAMES = (
    "A net's name gives its loss, ce (cross-entropy) or mh (modified Huber), and what is added: aug "
    "(augmentation), lm-α (the margin term α‖w‖² + α‖z‖²) and do (dropout)."
)


def write_report(results: Results, folder: Path | None = None) -> None:
    """A report in another `folder` than the study's own leaves nothing behind in the study."""
    plan, own_folder = results.plan, paths.REPORTS / results.plan.study
    folder = folder or own_folder
    for name in paths.REPORT_FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    with matplotlib.rc_context(style.SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sections = [opening(results), *_experiments(results), *claims_section(results)]
        sections += [*bounds_section(results), provenance(results)]
        images = {
            picture.name: base64.b64encode(
                style.save_figure(picture.figure, folder / "figures" / picture.name)
            ).decode()
            for section in sections
            for picture in section.pictures
        }
    for table in (table for section in sections for table in section.tables):
        for suffix, write in (("tex", table_tex), ("md", table_markdown), ("csv", table_csv)):
            write_text(folder / "tables" / f"{table.name}.{suffix}", write(table))
    write_text(folder / "tables" / "_macros.tex", macros(results))
    for name in ("report.tex", "index.html"):
        write_text(folder / name, _template(name).render(title=plan.title, sections=sections, images=images))
    has_pdf = _compile(folder)
    if folder == own_folder:
        write_text(paths.headline(plan.study), _headline(results, sections[0], folder, has_pdf))
        freshness.stamp_report(plan, results.records)


def _experiments(results: Results) -> Iterator[Section]:
    explained = set()
    for experiment in results.plan.experiments:
        section = Section(experiment.title)
        for grid in results.grids(experiment):
            section.tables.extend([*main_tables(grid), *contrast_tables(grid, results)])
            section.tables.extend([*candidate_tables(grid), *detail_tables(grid)])
            section.pictures.extend([*charts(grid), *decision_regions(grid)])
            cells = grid.cells.values()
            if "nets" not in explained and any(result.is_net for result in cells):
                explained.add("nets")
                section.paragraphs.append(_NET_NAMES)
            if "weights" not in explained and any(
                result.data and result.data.source == "weights" for result in cells
            ):
                explained.add("weights")
                section.pictures.append(weights_data(grid.name))
        yield section


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=name.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["tex"] = tex
    environment.tests["bold"] = lambda text: isinstance(text, Bold)
    return environment.get_template(f"{name}.jinja")


def _compile(folder: Path) -> bool:
    """The PDF is a convenience, so a missing or partial LaTeX installation does not fail the study."""
    pdf = folder / "report.pdf"
    pdf.unlink(missing_ok=True)
    if not shutil.which("pdflatex"):
        return False
    with tempfile.TemporaryDirectory() as build:
        command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape"]
        command += [f"-output-directory={build}", "report.tex"]
        # A fixed date keeps the bytes the same.
        environment = {"SOURCE_DATE_EPOCH": "0", **os.environ}
        log = Path(build, "report.log")
        # Long tables need a second pass to align their pages.
        for _ in range(2):
            if subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode:
                lines = log.read_text(errors="replace").splitlines() if log.exists() else []
                cause = next((line for line in lines if line.startswith("!")), "it gave no reason")
                say(f"warning: pdflatex could not compile {folder / 'report.tex'}: {cause}")
                return False
        with replacing(pdf) as temporary:
            shutil.copyfile(Path(build, "report.pdf"), temporary)
    return True


def _headline(results: Results, in_short: Section, folder: Path, has_pdf: bool) -> str:
    parts = []
    for grid in results.grids():
        for table in main_tables(grid):
            parts.append(f"{grid.title}: test {grid.experiment.metric}, % (* best)\n{table_text(table)}")
    parts += [paragraph for paragraph in in_short.paragraphs if not paragraph.startswith("Below")]
    parts.append(f"Report: {folder / 'index.html'}" + f" and {folder / 'report.pdf'}" * has_pdf)
    return "\n".join(parts)
