"""Lines for a user to paste into a study file."""

import json
from typing import Any

import numpy as np

from objecttwin.check.scene import Keys
from objecttwin.formats.fields import AXES
from objecttwin.geometry.arrays import Floats

_SAME_AXIS_COSINE = np.cos(np.radians(5))


def paste_text(section: str, keys: Keys) -> str:
    """Indented as a key of a domain or a generator is, and with nothing else on its line."""
    lines = [f"    {key}: {_yaml(value)}" for key, value in keys.items()]
    return "\n".join([f"Under {section}, add or replace:", *lines])


def axis_value(direction: Floats) -> str | tuple[float, ...]:
    """An axis by its name, if the unit vector is near one."""
    for name, axis in AXES.items():
        if (direction * axis).sum() > _SAME_AXIS_COSINE:
            return name
    return tuple(round(float(value), 3) + 0.0 for value in direction)


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        entries = (f"{json.dumps(key, ensure_ascii=False)}: {_yaml(value[key])}" for key in value)
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    return value if isinstance(value, str) else np.format_float_positional(value, trim="-")
