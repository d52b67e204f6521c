"""Which runs of release 0.2.0 cannot be trusted. Its records note nothing of what a user's code used."""

import json
import re

from marginlab._user_code import is_import_path
from marginlab.study.planning.plan import Run

_ABOUT_CLASSES = re.compile(r'class_weight": \[?\{|pos_label"|constant":|"ovo"')


def doubt(run: Run) -> str | None:
    if run.own_code or any(is_import_path(run.settings.get(key)) for key in ("network", "loss", "penalty")):
        return "an earlier release did not keep your code's state apart, or note the files that it read"
    arguments = [run.settings.get(key) for key in ("args", "tune")]
    if any(arguments) and _ABOUT_CLASSES.search(json.dumps(arguments)):
        return "an earlier release took their arguments or scores for other classes"
    return None
