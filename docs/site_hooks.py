"""Bring the README, and the files outside `docs/` that pages link to, into the site.

The pages' links are written for the repository, where the manual is one folder down.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
_LINK = re.compile(r"\]\((?!http)([^)#]+)")


def on_files(files: Files, config: Any) -> Files:
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    linked = {
        (page.parent / link).resolve() for page in pages for link in _LINK.findall(page.read_text("utf-8"))
    }
    for path in sorted({*linked, *pages}):
        if path.is_file() and not path.is_relative_to(ROOT / "docs"):
            name, inclusion = _in_site(path.relative_to(ROOT).as_posix()), InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, name, abs_src_path=str(path), inclusion=inclusion))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _LINK.sub(lambda link: f"]({_in_site(link[1])}", markdown)


def _in_site(link: str) -> str:
    return link.removeprefix("../").removeprefix("docs/").replace("README.md", "index.md")
