"""The tables of keys in the manual. To renew them, run this module on docs/settings.md."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from marginlab._files import write_text
from marginlab.methods.baselines.settings import BaselineSettings
from marginlab.methods.machines.settings import SvmSettings
from marginlab.methods.nets.settings import NetCandidates, NetSettings
from marginlab.study.settings import schema
from marginlab.study.settings.output import MetricSettings, ReportSettings
from marginlab.study.settings.sweeps import Sweep

MARK = "<!-- Generated from the schema from here on. -->\n"
_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": schema.Settings,
    "A data set": schema.DatasetSettings,
    "A study": schema.StudySettings,
    "`report`": ReportSettings,
    "An entry of `report.metrics`": MetricSettings,
    "An experiment": schema.ExperimentSettings,
    "An entry of `methods`": schema.MethodSettings,
    "`split`": schema.SplitSettings,
    "`sweep`": Sweep,
    "`nets`": NetSettings,
    "`nets.tune`": NetCandidates,
    "`svm`": SvmSettings,
    "`baselines`": BaselineSettings,
}


def with_reference(page: str) -> str:
    lines = []
    for title, section in _SECTIONS.items():
        lines += ["", f"### {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{key}` | {_default(field)} | {' '.join(str(field.description).split())} |"
            for key, field in section.model_fields.items()
        ]
    return page.split(MARK)[0] + MARK + "\n".join(lines) + "\n"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, {}, []) or isinstance(field.default, BaseModel):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    write_text(path, with_reference(path.read_text(encoding="utf-8")))
