"""What the planner finds of a generator's assets, and how a job gives them to instances."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from objecttwin.assets.patterns import fill, matching
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.formats.fields import Vector
from objecttwin.meshes import MESH_SUFFIXES

_NEVER_MESHES = (".png", ".jpg", ".jpeg", ".webp", ".mtl")


class SheetRow(TypedDict):
    instance: str
    path: str  # empty for "no asset"
    up: Vector | None
    line: int
    input_sha256: NotRequired[str]


class Listing(TypedDict):
    """The files that may be one scene's assets, as paths from `base`."""

    base: str
    source: str  # the pattern as the user typed it, or the sheet's path
    pattern: str | None  # from `base`; None for a sheet
    files: list[str]
    rows: list[SheetRow]


class Assignment(NamedTuple):
    path: Path
    name: str  # from the listing's base, so the same wherever the study is
    up: Vector | None = None
    input_sha256: str | None = None  # where a sheet says it
    world_from_asset: tuple[float, ...] | None = None  # row by row, for a part of an aligned scene


def assign(
    listing: Listing, domain: str, scene: str, labels: Mapping[str, str], included: list[str]
) -> dict[str, Assignment]:
    """Finds the file of each included instance that has one. `labels` holds the whole inventory."""
    if listing["pattern"] is None:
        return _by_sheet(listing, Names(labels), set(included))
    assigned: dict[str, Assignment] = {}
    owners: dict[str, str] = {}
    for instance in included:
        ids = {"domain": domain, "scene": scene, "instance": instance, "label": labels[instance]}
        files = matching(listing["files"], listing["pattern"], ids)
        # `chair.*` also finds a mesh's materials and textures, or the crop that it was made from.
        files = [file for file in files if not file.lower().endswith(_NEVER_MESHES)]
        files = [file for file in files if file.lower().endswith(MESH_SUFFIXES)] or files[:1]
        if len(files) > 1:
            paths = some_of((str(Path(listing["base"], file)) for file in files), 3)
            raise InputError(
                f"the pattern {listing['source']!r} finds {len(files)} files for instance "
                f"{instance!r}: {paths}. Narrow the pattern, or name the files in a sheet."
            )
        for file in files:
            assigned[instance] = Assignment(Path(listing["base"], file), file)
            owner = owners.setdefault(file, instance)
            if owner != instance and "{instance}" in listing["pattern"]:
                raise InputError(
                    f"the pattern {listing['source']!r} gives {assigned[instance].path} to both "
                    f"{owner!r} and {instance!r}. Narrow the pattern, or name the files in a sheet."
                )
    return assigned


def example_path(listing: Listing, ids: Mapping[str, str]) -> Path | None:
    """Says where the pattern looks for one instance's asset."""
    pattern = listing["pattern"]
    return None if pattern is None else Path(listing["base"], fill(pattern, ids))


def _by_sheet(listing: Listing, inventory: Names, included: set[str]) -> dict[str, Assignment]:
    rows: dict[str, SheetRow] = {}
    for row in listing["rows"]:
        where = f"{listing['source']}, line {row['line']}"
        instance = inventory.require(row["instance"], f"{where}: the scene has no instance")
        first = rows.setdefault(instance, row)
        if (first["path"], first["up"]) != (row["path"], row["up"]):
            raise InputError(
                f"{where}: instance {instance!r} already has {first['path']!r}, on line "
                f"{first['line']}. Keep one row for it."
            )
    return {
        instance: Assignment(
            Path(listing["base"], row["path"]), row["path"], row["up"], row.get("input_sha256")
        )
        for instance, row in rows.items()
        if row["path"] and instance in included
    }
