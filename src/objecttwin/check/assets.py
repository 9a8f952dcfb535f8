"""A generator's files: which are missing or invalid, and whether they are placed right."""

import os
from collections.abc import Mapping
from pathlib import Path

from objecttwin.assets.listing import Assignment, Listing
from objecttwin.assets.posing import pose_asset, world_from_given
from objecttwin.assets.sharing import MOST_COMPARED, doubt, shared_files, whole_scene_error
from objecttwin.assets.up_advice import UpTrial, advise, declared_up, wants_another
from objecttwin.assets.up_trial import try_ups
from objecttwin.assets.whole_scene import why_a_scene
from objecttwin.base.errors import InputError
from objecttwin.check.findings import Findings
from objecttwin.generators.keys import Generator
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.points import bounds, moved
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.meshes.kinds import unpack_hint
from objecttwin.protocol.instance import FrozenInstance


class AssetCheck:
    """Gathers what is found of one generator, instance by instance."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._trials: dict[str, list[UpTrial]] = {}  # by scene
        self.found = 0
        self.missing: dict[str, list[str]] = {}  # instances by scene
        self.invalid: list[str] = []
        self._doubts: list[str] = []
        self._is_astray: list[bool] = []  # of each mesh that comes with a pose
        self.example: str | None = None  # where a missing one was looked for

    def add(
        self,
        scene: str,
        instance: str,
        asset: Assignment | None,
        frozen: FrozenInstance | None,
        m_per_unit: float | None = None,
    ) -> None:
        if not (asset and os.path.lexists(asset.path)):
            self.missing.setdefault(scene, []).append(instance)
            return
        self.found += 1
        try:
            mesh = self._load(asset.path)
        except InputError as error:
            self.invalid.append(f"{scene}, {instance}: {error}")
            return
        given = world_from_given(frozen, self._generator, None, m_per_unit) if frozen else None
        if frozen and given is not None:
            self._is_astray.append(_is_apart(mesh, given, frozen.scan))
        trials, up = self._trials.setdefault(scene, []), declared_up(self._generator, asset.up)
        if frozen and up and wants_another(trials):
            try:
                debris = pose_asset(frozen, mesh, self._generator, asset.up).debris
            except InputError as error:
                self.invalid.append(f"{scene}, {instance}: {asset.path}: {error}")
                return
            trial = try_ups(frozen, mesh, self._generator, up, bool(debris))
            trials.append(trial | {"has_own_up": asset.up is not None})

    def conclude(self, subject: str, findings: Findings) -> None:
        missing = sum(map(len, self.missing.values()))
        count = f"{self.found} of {self.found + missing} instances have an asset"
        if missing and not self.found:
            hint = unpack_hint(Path(self.example or ""))
            findings.fault(
                subject, f"{count}. Check `assets`, which leads to {self.example}.{hint}"
            )
        elif missing:
            findings.warn(subject, f"{count}. These have none, and will score 0:")
            for scene, instances in self.missing.items():
                findings.detail(f"{scene}: {', '.join(instances)}")
        elif self.found and not self.invalid:
            findings.passed(subject, count)
        for reason in self.invalid:
            findings.fault(subject, f"invalid asset for {reason}")
        for text in dict.fromkeys(self._doubts):  # once for a file
            findings.warn(subject, text)
        if 2 * (astray := sum(self._is_astray)) > len(self._is_astray):
            findings.warn(
                subject,
                f"{astray} of {len(self._is_astray)} meshes come posed away from their objects, "
                "and will score about 0 at as_given. Check `frame`, and the meshes' unit.",
            )
        if advice := advise([trial for own in self._trials.values() for trial in own]):
            findings.warn(subject, advice.text)
            if advice.up:
                findings.paste(subject, {"up": advice.up})

    def refuse_whole_scenes(
        self,
        listing: Listing,
        assets: Mapping[str, Assignment],
        labels: Mapping[str, str],
        frozen: Mapping[str, FrozenInstance],
    ) -> None:
        """Raises what scoring would. `frozen` holds the instances that would be scored."""
        scored = {instance: assets[instance] for instance in frozen if instance in assets}
        for group in shared_files(listing, scored, labels):
            asset, compared = scored[group[0]], [frozen[one] for one in group[:MOST_COMPARED]]
            if why := why_a_scene(asset, self._generator, compared):
                raise whole_scene_error(asset, group, why)
            self._doubts += doubt(listing, asset, group)

    def _load(self, path: Path) -> Mesh:
        try:
            return load_appearance(path).mesh
        except InputError as error:
            mesh = load_mesh(path)  # which is all that scoring reads
            self._doubts.append(f"{error} It is scored, but shown with no colour.")
            return mesh


def _is_apart(mesh: Mesh, world_from_mesh: Floats, scan: Mesh) -> bool:
    """Tells whether the placed mesh's box misses the scan's."""
    placed_m, scan_m = bounds(moved(mesh, world_from_mesh).vertices), bounds(scan.vertices)
    return bool((placed_m[0] > scan_m[1]).any() or (scan_m[0] > placed_m[1]).any())
