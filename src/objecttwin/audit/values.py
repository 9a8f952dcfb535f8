"""Comparing nested settings."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from objecttwin.base.names import some_of
from objecttwin.captures import FORMATS, domain_model
from objecttwin.formats.settings import Protocol, Statistics
from objecttwin.generators.keys import Generator
from objecttwin.render import same_bits_as

# Keys of a task that say where or when, not what.
_NO_SETTING = {"code", "extras", "forced", "stamp", "store", "study"}
# Keys that only add rows or columns. A result from before one existed is not outdated by it.
ADDITIONS = {"baselines", "bounds", "figure", "fitted", "measures", "whole_scans"}


class Pair(NamedTuple):
    """What two trees hold at one place. None where one has nothing."""

    keys: tuple[str, ...]
    old: Any
    new: Any

    @property
    def are_paths(self) -> bool:
        return all(isinstance(one, str) and one.startswith("/") for one in (self.old, self.new))

    def told(self, old: str = "was", new: str = "is now") -> str:
        name = ".".join(self.keys)
        if isinstance(self.old, list) and isinstance(self.new, list):
            before, now = (dict.fromkeys(map(_shown, one)) for one in (self.old, self.new))
            changes = {
                "gains": [item for item in now if item not in before],
                "loses": [item for item in before if item not in now],
            }
            is_numbers = all(isinstance(item, int | float) for item in self.old + self.new)
            if any(changes.values()) and not is_numbers:
                parts = (f"{verb} {some_of(items, 3)}" for verb, items in changes.items() if items)
                return f"{name} {' and '.join(parts)}"
        return f"{name} {old} {_shown(self.old)}, and {new} {_shown(self.new)}"


def _shown(value: Any) -> str:
    text = "nothing" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:97]}..."


def pairs(old: Any, new: Any, keys: tuple[str, ...] = ()) -> Iterator[Pair]:
    """Yields every leaf of two trees of dicts, side by side."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in dict.fromkeys([*old, *new]):
            yield from pairs(old.get(key), new.get(key), (*keys, key))
    else:
        yield Pair(keys, old, new)


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Pair]:
    """Yields the differences between two tasks. Paths are left out: their files are compared."""
    for pair in pairs(_settings(_with_unset_up(old, new)), _settings(new)):
        is_new = pair.keys[0] not in old and len(pair.keys) == 1
        is_harmless = is_new and (not pair.new or pair.keys[0] in ADDITIONS)
        if pair.old != pair.new and not pair.are_paths and not is_harmless:
            yield pair


def _with_unset_up(old: Mapping[str, Any], new: Mapping[str, Any]) -> Mapping[str, Any]:
    """Undoes the default that tasks older than `depth_along` spelt out for Replica's `up`."""
    capture = old.get("capture", {})
    is_old_replica = capture.get("format") == "replica" and "depth_along" not in capture
    if is_old_replica and capture.get("up") == [0, 0, 1] and "up" not in new.get("capture", {}):
        return {**old, "capture": capture | {"up": None}}
    return old


@cache
def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {
        name: to_jsonable_python(field.get_default(call_default_factory=True))
        for name, field in model.model_fields.items()
        if not field.is_required()
        and name != "up"  # which is spelt out unless the capture gives it
    }


def _with_defaults(task: Mapping[str, Any]) -> dict[str, Any]:
    """Fills in defaults, so that a setting which a later release adds outdates no result."""
    models: dict[str, type[BaseModel]] = {"statistics": Statistics, "settings": Generator}
    kind = task.get("capture", {}).get("format")
    if kind in FORMATS and not FORMATS[kind].is_frozen:  # whose defaults are the copy's own
        models |= {"capture": domain_model(kind), "protocol": Protocol}
    return {**task, **{key: _defaults(models[key]) | task[key] for key in models if task.get(key)}}


def _settings(task: Mapping[str, Any]) -> dict[str, Any]:
    task = _with_defaults(task)
    settings = {key: task[key] for key in task.keys() - _NO_SETTING - {"listing"}}
    if "renderer" in task:
        settings["renderer"] = same_bits_as(task["renderer"])
    if task.get("choices"):
        rows = ([row["instance"], row["label"], row["keep"]] for row in task["choices"])
        settings["choices"] = sorted(rows)
    if "listing" in task and "request" in task:  # a whole scene's
        settings["settings"] = settings.pop("request")
    elif "listing" in task:  # its pattern or sheet only says where the assets are
        settings["settings"] = {**task["settings"], "assets": "files"}
    if "settings" in settings and "generator" in task:  # as the study file names them
        settings["generators"] = {task["generator"]: settings.pop("settings")}
    if "capture" in settings:
        settings["domains"] = {task["domain"]: settings.pop("capture")}
    return dict(sorted(settings.items()))


def changed_code(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Pair]:
    """Yields the differences between two records' `code`."""
    for pair in pairs(versions_of(old), versions_of(new)):
        # Other code may well use other libraries.
        if pair.old != pair.new and (old["sha256"] == new["sha256"] or (pair.old and pair.new)):
            yield pair


def versions_of(code: Mapping[str, Any]) -> dict[str, str]:
    return {"code": code["sha256"], "objecttwin": code["objecttwin"], **code["libraries"]}
