"""Measure what a digital twin loses when generated meshes replace scanned objects."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from objecttwin.base.errors import InputError

if TYPE_CHECKING:
    from objecttwin.api.scenes import open_frozen
    from objecttwin.api.tables import load_tables
    from objecttwin.meshes import load_mesh
    from objecttwin.render import render_depth

__all__ = ["InputError", "load_mesh", "load_tables", "open_frozen", "render_depth"]

# Imported on first use: the Snakefile and most jobs need none of them.
_HOMES = {
    "load_mesh": "meshes",
    "load_tables": "api.tables",
    "open_frozen": "api.scenes",
    "render_depth": "render",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'objecttwin' has no attribute {name!r}")
    return getattr(import_module(f"objecttwin.{_HOMES[name]}"), name)
