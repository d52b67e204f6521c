"""Each job reads its task from a file, so editing `params.yaml` cannot disturb a running study."""

from typing import Any, TypeVar

from pydantic import TypeAdapter

from marginlab._files import write_text
from marginlab.study import paths
from marginlab.study.planning.plan import Plan

Task = TypeVar("Task")

_adapters: dict[type, TypeAdapter[Any]] = {}


def _adapter(kind: type[Task]) -> TypeAdapter[Task]:
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(kind)
    return _adapters[kind]


def write_task(name: str, task: object) -> None:
    write_text(paths.task(name), _adapter(type(task)).dump_json(task).decode())


def read_task(name: str, kind: type[Task]) -> Task:
    return _adapter(kind).validate_json(paths.task(name).read_bytes())


def write_plan(plan: Plan) -> None:
    write_task("plan", plan)


def read_plan() -> Plan:
    return read_task("plan", Plan)
