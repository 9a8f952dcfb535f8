"""What a check has to say."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Findings:
    """A fault stops a run or voids its numbers; a warning is for the user to judge."""

    lines: list[str] = field(default_factory=list)
    faults: int = 0
    warnings: int = 0
    unlabelled: int = 0  # scenes that have no instances yet

    def detail(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def fault(self, subject: str, text: object) -> None:
        self.faults += 1
        self.lines.append(f"FAULT    {subject}: {text}")

    def warn(self, subject: str, text: str) -> None:
        self.warnings += 1
        self.lines.append(f"WARNING  {subject}: {text}")

    def passed(self, subject: str, text: str) -> None:
        self.lines.append(f"ok       {subject}: {text}")

    def paste(self, section: str, keys: Mapping[str, Any]) -> None:
        """Gives lines for the study file, each a key indented as a domain's or a generator's is."""
        lines = [f"    {key}: {yaml_value(value)}" for key, value in keys.items()]
        self.lines.append("\n".join([f"Under {section}, add or replace:", *lines]))


def yaml_value(value: Any) -> str:
    if isinstance(value, dict):
        entries = (
            f"{json.dumps(key, ensure_ascii=False)}: {yaml_value(value[key])}" for key in value
        )
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(yaml_value, value))}]"
    return value if isinstance(value, str) else np.format_float_positional(value, trim="-")
