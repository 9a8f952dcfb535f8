"""The study file's schema and key reference, from its model. `make docs` writes them."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from objecttwin.captures import FORMATS, INSTANCE_SOURCES
from objecttwin.captures.domains import Domain
from objecttwin.formats.fields import AXES, OneOf, Section
from objecttwin.formats.validation import parts_of, sections_in
from objecttwin.study.model import Study

_INTRODUCTION = """\
# Study keys

Every key of the [study file](study-file.md). `make docs` writes this page and the
[JSON schema](../workflow/schemas/study.schema.json) from the model in `src/objecttwin/study`.
"""
_AXIS_NAMES: dict[Any, str] = {vector: name for name, vector in AXES.items()}


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, {}, [], ()) or isinstance(value, Section):
        return ""
    value = _AXIS_NAMES.get(value, value) if isinstance(value, tuple) else value
    return f"`{value if isinstance(value, str) else json.dumps(value)}`".replace('"', "")


def _row(name: str, field: FieldInfo) -> str:
    meaning = " ".join((field.description or "").split())
    written = (*parts_of(field.annotation), *field.metadata)
    parts = (part.literal if isinstance(part, OneOf) else part for part in written)
    literals = [part for part in parts if get_origin(part) is Literal]
    choices = [f"`{choice}`" for literal in literals for choice in get_args(literal)]
    if not all(choice in meaning for choice in choices):
        meaning += f" One of {', '.join(choices)}."
    return f"| `{name}` | {_default(field)} | {meaning} |"


def _section(title: str, model: type[Section], shown: set[type]) -> Iterator[str]:
    """Yields a model's keys, then those of the models in it. A format's are those that it adds."""
    shown.add(model)
    common = Domain.model_fields if Domain in model.__mro__[1:] else {}
    rows = [
        _row(name, field)
        for name, field in model.model_fields.items()
        if name != "format"
        and not (name in common and _row(name, field) == _row(name, common[name]))
    ]
    yield f"\n## {title}\n\n{inspect.getdoc(model)}"
    if rows:
        yield "\n".join(["\n| Key | Default | Meaning |", "|---|---|---|", *rows])
    for name, field in model.model_fields.items():
        if name == "domains":
            yield from _section("`domains.NAME`", Domain, shown)
            for key, source in INSTANCE_SOURCES.items():
                yield from _section(f"With `{key}`", source.keys, shown)
            for label, one in FORMATS.items():
                yield from _section(f"`format: {label}`", one.keys, shown)
            continue
        for part in sections_in(field.annotation):
            if part not in shown:
                each = ".NAME" if get_origin(field.annotation) is dict else ""
                yield from _section(f"`{name}{each}`", part, shown)


def generated_files() -> dict[str, str]:
    """Gives each file's text, by its path from the repository's root."""
    page = "\n".join([_INTRODUCTION.rstrip(), *_section("Top level", Study, set())])
    return {
        "docs/study-keys.md": page + "\n",
        "workflow/schemas/study.schema.json": json.dumps(Study.model_json_schema(), indent=1)
        + "\n",
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(name).write_text(text, encoding="utf-8")
