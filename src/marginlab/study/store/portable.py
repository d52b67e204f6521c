"""Takes the local folders out of what an export holds. They mean nothing elsewhere, and may be private."""

from dataclasses import replace
from pathlib import Path

from marginlab._words import without_folders
from marginlab.study.planning.plan import DataTask, Pins, Plan
from marginlab.study.store.dependencies import ELSEWHERE, Dependencies
from marginlab.study.store.evaluations import Result
from marginlab.study.store.records import Record, with_checksum


def portable_pins(plan: Plan) -> Pins:
    data = {
        request: replace(
            task,
            files=[replace(file, path=file.name) for file in task.files],
            notices=[portable_notice(notice, task) for notice in task.notices],
            backbone=task.backbone and replace(task.backbone, name=Path(task.backbone.name).name),
        )
        for request, task in plan.pins.data.items()
    }
    return replace(plan.pins, data=data)


def portable_record(record: Record, plan: Plan) -> Record:
    """Return it unchanged if it names no folder outside the study's."""
    changes = {
        "notices": [portable_notice(notice, plan.data[record["data"]]) for notice in record["notices"]],
        "origin": [file | {"file": Path(file["file"]).name} for file in record["origin"]],
    }
    portable = record | changes
    if "dependencies" in record:
        portable["dependencies"] = _portable_dependencies(record["dependencies"])
    if names := record["settings"].get("depends_on"):
        portable["settings"] = record["settings"] | {"depends_on": list(map(_portable_path, names))}
    return record if portable == record else with_checksum(portable)


def portable_result(result: Result) -> Result:
    return with_checksum(result | {"dependencies": _portable_dependencies(result.get("dependencies", {}))})


def _portable_dependencies(dependencies: Dependencies) -> Dependencies:
    return {
        _portable_path(name): {key: value for key, value in about.items() if key != "place"}
        for name, about in dependencies.items()
    }


def portable_notice(notice: str, data: DataTask) -> str:
    """The data's own folders come first, since they may have spaces in their names."""
    for folder in (Path(file.path).parent for file in data.files):
        if folder != folder.parent and _portable_path(str(folder)) != str(folder):
            notice = notice.replace(f"{folder}/", "")
    return without_folders(notice)


def _portable_path(name: str) -> str:
    is_outside = name == ".." or name.startswith(("/", "~", "../"))
    return ELSEWHERE + Path(name).name if is_outside else name
