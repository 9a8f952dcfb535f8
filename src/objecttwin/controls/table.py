"""The table of controls. No step that scores imports it, so that a new line outdates no score."""

from typing import Any

from objecttwin.base.plugins import Table
from objecttwin.controls.interface import Control
from objecttwin.formats.tables.terms import STARTS

CONTROLS: Table[Control[Any]] = Table(
    "CONTROL",
    "objecttwin.controls.hybrid",
    "objecttwin.controls.cast_orient",
    "objecttwin.controls.any6d",
    "objecttwin.controls.one_view_fit",
    "objecttwin.controls.reshaped",
    "objecttwin.controls.grounded",
    "objecttwin.controls.reshaped_grounded",
    "objecttwin.controls.best_pose",
    "objecttwin.controls.best_stretch",
)


def with_starts(name: str) -> list[str]:
    """Lists a control, the control that it starts from, and so on back to one of `STARTS`."""
    chain = [name]
    while (start := CONTROLS[chain[-1]].starts_from) not in STARTS:
        if start in chain or start not in CONTROLS:
            raise ValueError(f"the control {name} starts from {start!r}, which leads to no anchor")
        if CONTROLS[start].is_bound and not CONTROLS[chain[-1]].is_bound:
            raise ValueError(f"the control {chain[-1]} starts from a bound, so it is one too")
        chain.append(start)
    return chain


def bounds() -> list[str]:
    """Names the controls that are optimistic bounds."""
    return [name for name, control in CONTROLS.items() if control.is_bound]
