"""YAML 1.2, in which 1e-05 is a number, as it is for DVC."""

from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from marginlab._errors import InputError

MOST_CHARACTERS, MOST_LEVELS, MOST_VALUES = 1_000_000, 50, 200_000
_TOO_DEEP = f"the settings are nested more than {MOST_LEVELS} levels deep, or an alias holds itself"


def load_yaml(text: str, where: object) -> Any:
    """`where` names the text in messages."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{where} is longer than the limit of {MOST_CHARACTERS:,} characters.")
    yaml = YAML(typ="safe", pure=True)
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _check(root, yaml)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = (error.problem or str(error)).split(" with value")[0]
        advice = " Indent with spaces, not tabs." if "\\t" in problem else ""
        raise InputError(f"{where}{line}: {problem}.{advice}") from None
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}.") from None
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        raise InputError(f"{where}: {' '.join(str(error).split())[:200]}") from None


def _check(root: Node, yaml: YAML) -> None:
    """An alias counts as often as it is used, so a few nested ones can stand for billions of values."""
    waiting, count = [(root, 0)], 1
    while waiting:
        node, level = waiting.pop()
        if isinstance(node, ScalarNode):
            _date_as_text(node, yaml)
            continue
        inner = (
            [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        )
        if level >= MOST_LEVELS:
            raise MarkedYAMLError(problem=_TOO_DEEP, problem_mark=node.start_mark)
        if (count := count + len(inner)) > MOST_VALUES:
            problem = f"with their aliases spelt out, the settings hold more than {MOST_VALUES:,} values"
            raise MarkedYAMLError(problem=problem)
        waiting += [(each, level + 1) for each in inner]


def _date_as_text(node: ScalarNode, yaml: YAML) -> None:
    """No setting is a date, but a title may look like one. DVC would fail on one that does not exist."""
    if str(node.tag).endswith(":timestamp"):
        try:
            yaml.constructor.construct_yaml_timestamp(node)
        except ValueError:
            problem = f"{node.value} looks like a date, but there is no such day. Put it in quotes"
            raise MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None
        node.tag = "tag:yaml.org,2002:str"
