"""The surface that a row of the instances table scored, for controls, pictures and the twin."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance


@dataclass(frozen=True)
class ScoredAsset:
    """What a scoring job read for one instance."""

    source: Path | str | None  # a file, or a baseline's name; None if it was missing
    files: dict[Path, str | None]  # the file and its companions, with the digests that were scored
    is_untouched: Callable[[Path], bool] | None = None  # spares hashing a file again

    @classmethod
    def of(
        cls, record: Mapping[str, Any], instance: str, locate: Callable[[str], Path] = Path
    ) -> Self:
        """Reads the scoring job's record. `locate` says where a recorded path is now."""
        lineage = record["lineage"][instance]
        paths = {name: locate(file) for name, file in lineage["files"].items()}
        file = next((paths[name] for name in paths if name.startswith("asset")), None)
        digests = {path: lineage["recipe"]["inputs"][name] for name, path in paths.items()}
        return cls(file or record["task"]["settings"].get("baseline"), digests)

    def changes(self) -> Iterator[str]:
        for path, digest in self.files.items():
            if self.is_untouched and self.is_untouched(path):
                continue
            if (found := digest_if_readable(path)) != digest:
                yield f"{path} {'has changed' if found else 'is gone'} since it was scored"

    def surface(
        self,
        instance: FrozenInstance,
        row: Mapping[str, Any],
        with_colour: bool,
        finished: bool = False,
    ) -> Appearance:
        """Reads the surface that the anchor's `row` scored, and refuses one that has changed."""
        assert self.source
        try:
            return scored_surface(instance, self.source, row, with_colour, finished)
        finally:  # after reading, so that no change can come between
            for change in self.changes():
                raise InputError(f"{change}. Run the study again.")

    def best_surface(
        self, instance: FrozenInstance, row: Mapping[str, Any], finished: bool = False
    ) -> tuple[Appearance, InputError | None]:
        """Reads it in colour, or else plain and with the fault in its colours.

        Such a fault does not stop an asset from being scored. `finished` is for export: see
        `load_appearance`.
        """
        try:
            return self.surface(instance, row, with_colour=True, finished=finished), None
        except InputError as error:
            return self.surface(instance, row, with_colour=False), error


def scored_surface(
    instance: FrozenInstance,
    asset: Path | str,
    row: Mapping[str, Any],
    with_colour: bool,
    finished: bool = False,
) -> Appearance:
    """Reads a file, or builds a baseline, less the debris that the anchor's `row` left out."""
    if isinstance(asset, str):
        from objecttwin.assets.baselines import BASELINES

        return Appearance(BASELINES[asset](instance))
    if with_colour:
        surface = load_appearance(asset, finished=finished)
    else:
        surface = Appearance(load_mesh(asset))
    if not (row.get("debris") or "").startswith("removed"):
        return surface
    from objecttwin.assets.debris import find_debris

    up = instance.anchor.up_in(np.reshape(row["world_from_asset"], (4, 4))).round(9) + 0.0
    found = find_debris(surface.mesh, up)
    if row["debris"] != f"removed: {found.note}":
        raise RuntimeError(f"{asset}: found {found.note!r}, but the anchor's had {row['debris']!r}")
    return surface.select(~found.faces)
