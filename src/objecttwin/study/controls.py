"""A study's controls: which run, with what settings, and in which cells."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from objecttwin.base.names import Names
from objecttwin.controls.interface import ControlSettings
from objecttwin.controls.table import CONTROLS, with_starts
from objecttwin.formats.fields import Section, tidy_keys

_FORMS = "give a list of names, each alone or as `- NAME: {KEY: VALUE}`"


def _entries(typed: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(typed, str):
        yield from ((name, None) for name in typed.split(",") if name.strip())
    elif isinstance(typed, dict):
        yield from typed.items()
    elif isinstance(typed, list):
        for entry in typed:
            if isinstance(entry, list):
                raise ValueError(_FORMS)
            yield from _entries(entry)
    elif typed is not None:
        raise ValueError(_FORMS)


def _as_mapping(typed: Any) -> Any:
    """Reads the forms in which controls are typed. A name alone takes its defaults."""
    if isinstance(typed, Section):
        return typed
    mapping: dict[str, Any] = {}
    for key, settings in _entries(typed):
        (name,) = tidy_keys({key: None})
        if name in mapping:
            raise ValueError(f"{name} is given twice")
        mapping[name] = {} if settings is None else settings
    return mapping


if TYPE_CHECKING:
    Controls = Section
else:
    Controls = create_model(
        "Controls",
        __base__=Section,
        __doc__="The pose controls to run. Each adds an endpoint of its own name.",
        **{
            name: (one.settings | None, Field(default=None, description=one.settings.__doc__))
            for name, one in CONTROLS.items()
        },
    )

ControlsAsTyped = Annotated[
    Controls,
    BeforeValidator(_as_mapping, json_schema_input_type=Controls | list[str | Controls]),
]


def settings_of(controls: Controls, name: str) -> ControlSettings:
    """Gives a control's settings: its defaults, if only another control asks for it."""
    return getattr(controls, name) or CONTROLS[name].settings()


def controls_by_cell(
    controls: Controls, domains: Collection[str], generators: Collection[str]
) -> dict[tuple[str, str], list[str]]:
    """Lists the cells and their controls, sorted. An unknown cell is a `ValueError`."""
    found: dict[tuple[str, str], set[str]] = {(d, g): set() for d in domains for g in generators}
    for name, settings in controls:
        if settings is None:
            continue
        if settings.cells == []:
            raise ValueError(f"controls.{name}.cells: name a cell, or remove the control")
        implied = set(with_starts(name))
        for typed in settings.cells or ["*/*"]:
            domain, slash, generator = typed.replace("\\", "/").partition("/")
            where = f"controls.{name}.cells"
            if not slash:
                raise ValueError(f"{where}: write {typed!r} as DOMAIN/GENERATOR; either may be *")
            for one in _named(domain.strip(), domains, f"{where}: there is no domain"):
                for by in _named(generator.strip(), generators, f"{where}: there is no generator"):
                    found[one, by] |= implied
    return {cell: sorted(names) for cell, names in sorted(found.items())}


def _named(typed: str, names: Collection[str], problem: str) -> Collection[str]:
    if found := Names(names).find(typed):
        return [found]
    if typed == "*":
        return names
    raise ValueError(f"{problem} {typed!r}. {Names(names).hint(typed)}")
