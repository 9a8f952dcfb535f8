"""Reading a study file, with errors that name the key and the fix."""

from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.base.text import read_text
from objecttwin.captures.domains import Domain
from objecttwin.formats.fields import Section
from objecttwin.formats.frozen.files import SCENE_FILE
from objecttwin.formats.settings import Protocol, Statistics
from objecttwin.generators.completion import Completion
from objecttwin.generators.keys import Generator
from objecttwin.study.controls import SETTINGS_MODELS, Controls
from objecttwin.study.model import Study

DOMAIN_MODELS: dict[str, type[Section]] = {
    get_args(model.model_fields["format"].annotation)[0]: model
    for model in get_args(get_args(Domain)[0])
}
_SECTIONS: dict[object, type[Section]] = {
    "generators": Generator,
    "completion": Completion,
    "controls": Controls,
    "protocol": Protocol,
    "statistics": Statistics,
}


class _AsTyped(SafeConstructor):
    """Leaves scalars as text for the model to convert: YAML reads scene 000050 as a number."""


for _tag in ("bool", "int", "float", "timestamp"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)


def load_study(path: Path) -> Study:
    content = _parse(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a study file. It starts with a line `domains:`.")
    try:
        study = Study.model_validate(content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = dict.fromkeys(map(_explain, error.errors()))
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems)) from error
    domains = {name: _at_own_folder(name, domain) for name, domain in study.domains.items()}
    return study.model_copy(update={"domains": domains})


def _at_own_folder(name: str, domain: Domain) -> Domain:
    """A frozen domain's root may be given as the whole of `frozen/`."""
    own = domain.root / name
    if domain.format == "frozen" and own.is_dir() and not (own / SCENE_FILE).exists():
        return domain.model_copy(update={"root": own})
    return domain


def _parse(path: Path) -> Any:
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _AsTyped
    text = read_text(path)
    try:
        return parser.load(text)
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


def _explain(error: ErrorDetails) -> str:
    location = [str(part) for part in error["loc"]]
    model: type[Section] = _SECTIONS.get(location[0], Study) if len(location) > 1 else Study
    if location[:1] == ["domains"] and len(location) > 2 and location[2] in DOMAIN_MODELS:
        model = DOMAIN_MODELS[location.pop(2)]
    if location[:1] == ["controls"] and len(location) > 2:
        model = SETTINGS_MODELS[location[1]]
    # Pydantic also names the branch of a union that it tried.
    key = ".".join(part for part in location if "[" not in part)
    match error["type"]:
        case "extra_forbidden":
            return f"{key}: unknown key. {Names(model.model_fields).hint(location[-1])}"
        case "missing":
            field = model.model_fields.get(location[-1])
            return f"{key}: missing. {field.description if field else ''}"
        case "union_tag_not_found" | "union_tag_invalid":
            return f"{key}.format: must be one of {', '.join(DOMAIN_MODELS)}."
    message = error["msg"].removeprefix("Value error, ")
    if isinstance(error["input"], str) and error["type"] != "value_error":
        message += f", not {error['input'][:80]!r}"
    return f"{key or 'the study'}: {message}{'' if message[-1] in '.?' else '.'}"
