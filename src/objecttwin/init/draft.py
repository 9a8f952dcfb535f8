"""A study that is being worked out, and its text."""

import json
import os
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from objecttwin.captures import parse_domain
from objecttwin.captures.domains import Domain
from objecttwin.check.findings import yaml_value
from objecttwin.check.scene import Keys

UNDECIDED = "UNDECIDED"
_PLAIN = re.compile(r"(?!null$)[a-z_][\w./*-]*", re.ASCII | re.IGNORECASE)
_WIDTH = 100
_CROPS = """
# Each crop is from the object's clearest view, and is cut out by its 2D mask.
protocol: {crop_clearest_view: true, crop_by_mask: true}"""
_GENERATORS = """
generators:
  # The scan's smallest upright box: what a generator has to beat.
  box: {baseline: box}
  # mine: {assets: "meshes/{scene}/{instance}.glb"}
"""


@dataclass
class Draft:
    """One domain. A key whose value is None is written as a comment, for the user to fill in."""

    name: str
    keys: Keys
    doubts: dict[str, str]  # by key: why its value is only a guess
    remarks: dict[str, str] = field(default_factory=dict)  # by key: how it was decided

    def domain(self, **changes: Any) -> Domain:
        keys = self.keys | changes
        return parse_domain({key: value for key, value in keys.items() if value is not None})

    def text(self, folder: Path) -> str:
        """Writes the study file that is to lie in this folder."""
        lines = [
            "# Relative paths start at this file, and globs at each scene's folder.",
            *[f"# Settle each key marked {UNDECIDED}, then remove the mark."] * bool(self.doubts),
            "domains:",
            f"  {_scalar(self.name)}:",
        ]
        for key, value in self.keys.items():
            if key in self.doubts:
                lines += _comment(f"{UNDECIDED}: {self.doubts[key]}")
            elif key in self.remarks:
                lines += _comment(self.remarks[key])
            lines.append(
                f"    # {key}:" if value is None else f"    {key}: {_value(value, folder)}"
            )
        if self.keys.keys() & {"clicks", "masks"}:
            lines.append(_CROPS)
        return "\n".join([*lines, _GENERATORS])


def _comment(text: str) -> list[str]:
    printable = "".join(one if one.isprintable() else " " for one in text.removesuffix("."))
    return [f"    # {line}" for line in textwrap.wrap(f"{printable}.", _WIDTH - 6)]


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(one if one.isprintable() else f"\\U{ord(one):08x}" for one in quoted)


def _value(value: Any, folder: Path) -> str:
    if isinstance(value, Path):
        relative = os.path.relpath(value, folder)
        if relative.startswith("../../.."):
            return _scalar(str(value))
        return _scalar(f"./{relative}" if relative.startswith("~") else relative)
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_value(one, folder) for one in value)}]"
    return _scalar(value) if isinstance(value, str) else yaml_value(value)
