"""Generates the tables of keys in docs/settings.md from the docstrings of the settings' fields.

To update the page, run `python -m marginlab.study.settings.reference docs/settings.md`.
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from marginlab._files import write_text
from marginlab.methods.baselines.settings import BaselineSettings
from marginlab.methods.machines.settings import SvmSettings
from marginlab.methods.nets.settings import NetCandidates, NetSettings
from marginlab.readers.request import ReaderOptions
from marginlab.study.settings import schema
from marginlab.study.settings.evaluations import EvaluationSettings
from marginlab.study.settings.output import MetricSettings, ReportSettings
from marginlab.study.settings.sweeps import Sweep

MARK = "<!-- Generated from the schema from here on. -->\n"
_READING_OPTIONS = "data-files.md#reading-options"
_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": schema.Settings,
    "A data set": schema.DatasetSettings,
    "A study": schema.StudySettings,
    "`report`": ReportSettings,
    "An entry of `report.metrics`": MetricSettings,
    "An experiment": schema.ExperimentSettings,
    "An entry of `methods`": schema.MethodSettings,
    "An entry of `tests`": EvaluationSettings,
    "`split`": schema.SplitSettings,
    "`sweep`": Sweep,
    "`nets`": NetSettings,
    "`nets.tune`": NetCandidates,
    "`svm`": SvmSettings,
    "`baselines`": BaselineSettings,
}


def with_reference(page: str) -> str:
    """Return the page with everything after `MARK` generated anew."""
    lines = []
    for title, section in _SECTIONS.items():
        lines += ["", f"### {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += _rows(section)
    return page.split(MARK)[0] + MARK + "\n".join(lines) + "\n"


def _rows(section: type[BaseModel]) -> Iterator[str]:
    """Yield a row for each key. The reading options share one, which links to their own table."""
    reading = [option.name for option in fields(ReaderOptions)] if section is schema.DatasetSettings else []
    meanings = _docstrings(section)
    for key, field in section.model_fields.items():
        if key not in reading:
            yield f"| `{key}` | {_default(field)} | {' '.join(meanings[key].split())} |"
        elif key == reading[0]:
            keys = ", ".join(f"`{option}`" for option in reading)
            yield f"| {keys} | | How to read your own data. See [Reading options]({_READING_OPTIONS}). |"


def _docstrings(section: type[BaseModel]) -> dict[str, str]:
    """Return the string below each field. pydantic can read them too, but would at every program's start."""
    found = {}
    for kind in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(kind)).body
        assert isinstance(definition, ast.ClassDef)
        for lines in pairwise(definition.body):
            match lines:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[key] = text
    return found


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, {}, []) or isinstance(field.default, BaseModel):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    write_text(path, with_reference(path.read_text(encoding="utf-8")))
