"""Compile a report's LaTeX."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from marginlab._errors import InputError
from marginlab._files import replacing
from marginlab._words import say
from marginlab.methods.schema import unknown
from marginlab.study import paths

_MOST_PASSES = 3


def compile_pdf(folder: Path, destination: Path) -> bool:
    """The PDF is a convenience, so a missing or partial LaTeX installation does not fail the study."""
    pdf = folder / paths.REPORT_PDF
    if not shutil.which("pdflatex"):
        return False
    with tempfile.TemporaryDirectory() as build:
        command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape"]
        command += [f"-output-directory={build}", "report.tex"]
        # A fixed date keeps the bytes the same.
        environment = {"SOURCE_DATE_EPOCH": "0", **os.environ}
        log_file = Path(build, "report.log")
        for _ in range(_MOST_PASSES):
            failed = subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode
            log = log_file.read_text(errors="replace") if log_file.exists() else ""
            if failed:
                cause = next((line for line in log.splitlines() if line.startswith("!")), "it gave no reason")
                say(f"warning: pdflatex could not compile {destination / 'report.tex'}: {cause}")
                return False
            # Only a long table needs another pass, to align its pages.
            if "widths have changed" not in log:
                break
        with replacing(pdf) as temporary:
            shutil.copyfile(Path(build, paths.REPORT_PDF), temporary)
    return True


def require_file(file: Path) -> None:
    """For a file of the report that Snakemake or DVC was asked for. Without LaTeX, the PDF holds the
    figures.
    """
    if file.name == paths.REPORT_PDF and not file.exists():
        from PIL import Image

        say(f"warning: without a working pdflatex, {file} holds only the figures. index.html has all.")
        figures = [Image.open(png).convert("RGB") for png in sorted(file.with_name("figures").glob("*.png"))]
        first, *others = figures or [Image.new("RGB", (100, 100), "white")]
        with replacing(file) as temporary:
            first.save(temporary, "PDF", save_all=True, append_images=others, resolution=200)
    if not file.exists():
        raise InputError(
            unknown("file of the report", file.name, (each.name for each in file.parent.glob("[!.]*")))
        )
    file.touch()
