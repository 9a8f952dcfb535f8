"""Laying the demo out in a folder, once."""

import re
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none, write_json
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.base.progress import progress_bar

_MARKER, _MARKER_VERSION = ".objecttwin-demo.json", 1


def ensure_demo(folder: Path) -> Path:
    """Writes the demo and gives its study file. What is there, edited or not, is left as it is."""
    study = folder / "study.yaml"
    marker = read_json_or_none(folder / _MARKER, _MARKER_VERSION)
    if marker is None and any(
        (folder / name).exists() for name in (study.name, "captures", "assets")
    ):
        raise InputError(f"{folder} already holds a study or its data. Give the demo a new folder.")
    if not (marker and marker["is_complete"] and (folder / "captures").is_dir()):
        from objecttwin.demo.writing import write_demo_data

        write_json(folder / _MARKER, {"format_version": _MARKER_VERSION, "is_complete": False})
        with progress_bar("Writing the demo's rooms") as show:
            write_demo_data(folder, show)
        write_json(folder / _MARKER, {"format_version": _MARKER_VERSION, "is_complete": True})
    if not study.exists():
        text = DEMO_STUDY.read_text(encoding="utf-8")
        study.write_text(_without_prefix(text), encoding="utf-8")
    return study


def _without_prefix(text: str) -> str:
    """Makes paths start at the demo's own folder, and keeps the comments after them in line."""
    prefix = "../demo/"
    return re.sub(
        rf"{re.escape(prefix)}(\S+)( +#)?",
        lambda m: m[1] + (" " * len(prefix) + m[2] if m[2] else ""),
        text,
    )
