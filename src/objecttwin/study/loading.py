"""Reading a study file, with errors that name the key and the fix."""

import math
import re
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_ALIASED_VALUES
from objecttwin.base.text import read_text
from objecttwin.formats.validation import validated
from objecttwin.study.model import Study

# The indent and the key of a line, where a web page leaves no-break spaces.
_LAYOUT = re.compile(r"^[ \xa0-]*(?:[\w.-]+:[ \xa0]+)?", re.MULTILINE)


class _AsTyped(SafeConstructor):
    """Leaves scalars as text for the model to convert: YAML reads scene 000050 as a number."""


for _tag in ("bool", "int", "float", "timestamp"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)


def load_study(path: Path) -> Study:
    content = _parse(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a study file. It starts with a line `domains:`.")
    study = validated(Study, content, path)
    domains = {name: domain.named(name) for name, domain in study.domains.items()}
    return study.model_copy(update={"domains": domains})


def _aliased_values(root: Node) -> float:
    """Counts the values that aliases add, without expanding any. One inside itself adds no end."""
    sizes: dict[int, float] = {}

    def size(node: Node) -> float:
        if id(node) not in sizes:
            sizes[id(node)] = math.inf
            inner = node.value if isinstance(node, SequenceNode) else ()
            if isinstance(node, MappingNode):
                inner = chain.from_iterable(node.value)
            sizes[id(node)] = 1.0 + sum(map(size, inner))
        return sizes[id(node)]

    return size(root) - len(sizes)


def _parse(path: Path) -> Any:
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _AsTyped
    text = _LAYOUT.sub(lambda found: found[0].replace("\N{NO-BREAK SPACE}", " "), read_text(path))
    try:
        if (root := parser.compose(text)) is None:
            return None
        if _aliased_values(root) > MAX_ALIASED_VALUES:
            raise InputError(
                f"{path}: its aliases (*name) or merges (<<) repeat more than the "
                f"{MAX_ALIASED_VALUES:,} values allowed. Do not nest them, or write the values out."
            )
        return parser.constructor.construct_document(root)
    except (YAMLError, RecursionError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", None) or error).splitlines()[0][:200]
        if "\N{NO-BREAK SPACE}" in text:
            problem += " (it holds no-break spaces, as copied from a web page: retype them)"
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML: {problem}. "
            "Give each key once, indent with spaces, and put single quotes round a value that "
            "starts with { or *, or holds a colon."
        ) from error
