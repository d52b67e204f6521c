"""Compile a report's LaTeX."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from marginlab._files import replacing
from marginlab._words import say

_MOST_PASSES = 3


def compile_pdf(folder: Path) -> bool:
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
        log_file = Path(build, "report.log")
        for _ in range(_MOST_PASSES):
            failed = subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode
            log = log_file.read_text(errors="replace") if log_file.exists() else ""
            if failed:
                cause = next((line for line in log.splitlines() if line.startswith("!")), "it gave no reason")
                say(f"warning: pdflatex could not compile {folder / 'report.tex'}: {cause}")
                return False
            # Only a long table needs another pass, to align its pages.
            if "widths have changed" not in log:
                break
        with replacing(pdf) as temporary:
            shutil.copyfile(Path(build, "report.pdf"), temporary)
    return True
