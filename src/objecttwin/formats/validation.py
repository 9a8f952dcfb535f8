"""Validating a file of settings, with errors that name the key and the fix."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.formats.fields import S, Section


def validated(model: type[S], content: Any, path: Path) -> S:
    """Validates what the file at `path` holds. Its relative paths start at its folder."""
    try:
        return model.model_validate(content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = dict.fromkeys(_explain(model, one) for one in error.errors())
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems)) from error


def parts_of(annotation: Any) -> Iterator[Any]:
    """Yields an annotation and all that is written inside it."""
    yield annotation
    for argument in get_args(annotation):
        yield from parts_of(argument)


def sections_in(annotation: Any) -> list[type[Section]]:
    """Lists the sections that a key can hold. Among several, their `format` chooses."""
    classes = (part for part in parts_of(annotation) if isinstance(part, type))
    return [one for one in classes if issubclass(one, Section)]


def _format(model: type[Section]) -> str:
    return get_args(model.model_fields["format"].annotation)[0]


def _walk(root: type[Section], location: list[str]) -> tuple[list[str], list[type[Section]]]:
    """Gives the keys that lead to an error, and the innermost sections on the way there."""
    keys, models, rest = [], [root], location[::-1]
    while rest:
        keys.append(rest.pop())
        field = models[0].model_fields.get(keys[-1])
        if field and rest and (inner := sections_in(field.annotation)):
            keys += [rest.pop()] if get_origin(field.annotation) is dict else []
            chosen = rest.pop() if rest and len(inner) > 1 else None
            models = [one for one in inner if chosen and _format(one) == chosen] or inner
    # Pydantic also names the branch of a union that it tried.
    return [key for key in keys if "[" not in key], models


def _homes(key: str, models: list[type[Section]], path: str = "") -> Iterator[str]:
    """Yields the places that take a key, in these sections or below them."""
    if takers := [one for one in models if key in one.model_fields]:
        some = f" with `format: {' | '.join(map(_format, takers))}`" if takers != models else ""
        yield f"under `{path[1:]}`{some}" if path else "at the top level"
    for name, field in {n: f for one in models for n, f in one.model_fields.items()}.items():
        each = ".NAME" if get_origin(field.annotation) is dict else ""
        yield from _homes(key, sections_in(field.annotation), f"{path}.{name}{each}")


def _explain(root: type[Section], error: ErrorDetails) -> str:
    keys, models = _walk(root, [str(part) for part in error["loc"]])
    where, fields = ".".join(keys), models[0].model_fields
    match error["type"]:
        case "extra_forbidden":
            key = str(error["loc"][-1])
            homes = " or ".join(_homes(key, [root]))
            hints = [f"It belongs {homes}."] if homes else []
            if not homes or get_close_matches(key, fields):
                hints.append(Names(fields).hint(key))
            return f"{where}: unknown key. {' '.join(hints)}"
        case "missing":
            field = fields.get(keys[-1])
            return f"{where}: missing. {(field and field.description) or ''}"
        case "union_tag_not_found" | "union_tag_invalid":
            return f"{where}.format: must be one of {', '.join(map(_format, models))}."
    message = error["msg"].removeprefix("Value error, ")
    if isinstance(error["input"], str) and error["type"] != "value_error":
        message += f", not {error['input'][:80]!r}"
    return f"{where or 'the study'}: {message}{'' if message[-1] in '.?' else '.'}"
