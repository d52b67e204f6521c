"""Which of a plan's runs are finished, and what the user should know about the others."""

from dataclasses import dataclass

from marginlab.study.planning.plan import Plan
from marginlab.study.store.records import Record, survey


@dataclass(frozen=True)
class Stock:
    """`notices` are whole sentences for the user, such as why a run must be trained again."""

    finished: dict[str, Record]
    notices: list[str]


def take_stock(plan: Plan) -> Stock:
    found = survey(plan.runs)
    return Stock(
        found.finished, [f"{message}. It will be trained again." for message in found.damaged.values()]
    )
