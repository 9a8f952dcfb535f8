"""Freezing one scene: its inventory, and each instance's views, support, crop and anchor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.captures.capture import Frame, Instance
from objecttwin.captures.scenes import Choice
from objecttwin.formats.settings import Protocol
from objecttwin.geometry import moments
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import unit
from objecttwin.protocol import crops
from objecttwin.protocol.anchor import freeze_anchor
from objecttwin.protocol.instance import FrozenInstance, FrozenView, color_pose
from objecttwin.protocol.parallax import DepthFromColor
from objecttwin.protocol.views import Candidate, choose_views, estimate_merit
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import Window

# Decoded depth is kept up to this size, since most frames are needed twice.
_DEPTH_CACHE_BYTES = 500_000_000
# The clearest view is sought in this many frames, by falling merit. Each costs three renders.
_CLEAREST_OF = 24
NO_VIEW = "no eligible view"
POORLY_SEEN = "too poorly seen"
NOT_KEPT = "not kept by the instances sheet"
_Sight = Callable[[int], crops.Sighting]


class Frozen(NamedTuple):
    instance: FrozenInstance
    crop: crops.Crop
    photograph: Pixels
    color_intrinsics: Floats

    @property
    def left_out(self) -> str | None:
        """Says why the instance is not to be scored, if the study asks for that."""
        fault = self.instance.settings.leave_out_poorly_seen and self.crop.provenance["reason"]
        return f"{POORLY_SEEN}: {fault}" if fault else None


@dataclass(frozen=True, eq=False)
class Freezer:
    """The candidate frames of one scene, and the settings that they are frozen under."""

    frames: Mapping[int, Frame]
    up: Floats
    tolerance_m: float
    settings: Protocol
    marked_frames: set[int] = field(default_factory=set)  # those surveyed with holes as 65535

    @classmethod
    def of(
        cls, frames: list[Frame], up: Floats, tolerance_m: float, settings: Protocol
    ) -> "Freezer":
        """Takes at least one frame, whose images will be decoded as seldom as memory allows."""
        most = max(_DEPTH_CACHE_BYTES // frames[0].read_depth().values.nbytes, 8)
        depth_of = lru_cache(most)(lambda at: frames[at].read_depth())
        color_of = lru_cache(8)(lambda at: frames[at].read_color())
        cached = {
            frame.id: replace(
                frame, read_depth=partial(depth_of, at), read_color=partial(color_of, at)
            )
            for at, frame in enumerate(frames)
        }
        return cls(cached, up, tolerance_m, settings)

    def freeze(self, instances: list[Instance]) -> Iterator[Frozen | None]:
        """Freezes each instance in turn, and gives None for one that has no eligible view."""
        centroids_m = [
            moments.centroid(one.mesh, moments.face_areas(one.mesh))[0] for one in instances
        ]
        candidates = self._survey(instances, centroids_m)
        for instance, centroid_m, found in zip(instances, centroids_m, candidates, strict=True):
            yield self._freeze_one(instance, centroid_m, found)

    def _survey(
        self, instances: list[Instance], centroids_m: list[Floats]
    ) -> list[list[Candidate]]:
        """Estimates every instance's merit in every frame, in one pass over the depth images."""
        samples = [sample_surface(one.mesh, self.settings.surface_samples) for one in instances]
        candidates: list[list[Candidate]] = [[] for _ in instances]
        for frame in self.frames.values():
            depth = frame.read_depth()
            if depth.had_holes_as_65535:
                self.marked_frames.add(frame.id)
            # One for all the instances that stand still, since a camera keeps its position.
            shared = Camera(frame.intrinsics, frame.camera_from_world, *depth.values.shape)
            for at, instance in enumerate(instances):
                moves = instance.camera_from_world is not None
                camera = camera_for(instance, frame, depth.values.shape) if moves else shared
                if camera is None:
                    continue
                merit = estimate_merit(samples[at], camera, depth, self.tolerance_m, self.settings)
                if merit:
                    direction = unit(centroids_m[at] - camera.position_m)
                    candidates[at].append(Candidate(frame.id, merit, direction))
        return candidates

    def _freeze_one(
        self, instance: Instance, centroid_m: Floats, candidates: list[Candidate]
    ) -> Frozen | None:
        scan = CpuRenderer(instance.mesh)
        eligible: dict[int, FrozenView] = {}

        @cache
        def is_eligible(frame_id: int) -> bool:
            view = self._view(instance, scan, self.frames[frame_id])
            least_px = max(self.settings.min_support_share * view.support.size, 1)
            if np.count_nonzero(view.support) >= least_px:
                eligible[frame_id] = view
            return frame_id in eligible

        @lru_cache(8)
        def sight(frame_id: int) -> crops.Sighting:
            return self._sight(instance, scan, eligible[frame_id])

        source = None
        if self.settings.crop_clearest_view:
            ranked = sorted(candidates, key=lambda one: (-one.merit, one.frame))
            best = islice((one for one in ranked if is_eligible(one.frame)), _CLEAREST_OF)
            source = self._clearest(scan, best, sight)
        scoring, evidence = choose_views(candidates, is_eligible, self.settings, source)
        if not scoring:
            return None
        if source is None:
            source = self._sharpest(scoring, sight)
        roles = {one.frame: "novel" for one in scoring}
        roles |= {one.frame: "evidence" for one in evidence} | {source: "source"}
        frozen = FrozenInstance(
            instance.id,
            instance.label,
            instance.mesh,
            freeze_anchor(instance.mesh, self.up, eligible[source].camera),
            [replace(eligible[frame], role=role) for frame, role in sorted(roles.items())],
            self.tolerance_m,
            self.settings,
            self.frames[source].color_from_depth,
        )
        seen = sight(source)
        crop = crops.cut_out(scan, seen, self.up, centroid_m, self.settings)
        return Frozen(frozen, crop, seen.photograph, seen.camera.intrinsics)

    def _sharpest(self, scoring: list[Candidate], sight: _Sight) -> int:
        """Picks among the views near the best merit: one with a mask, the sharpest, the first."""
        least_merit = self.settings.source_merit_share * scoring[0].merit
        contenders = (one.frame for one in scoring if one.merit >= least_merit)
        return max(contenders, key=lambda at: (sight(at).is_masked, sight(at).sharpness, -at))

    def _clearest(self, scan: CpuRenderer, among: Iterable[Candidate], sight: _Sight) -> int | None:
        """Picks the frame that gives the best crop, or one nearly as good that has a mask."""
        worths, has_mask, accepted = {}, {}, {}
        for frame, merit, _ in among:
            seen = sight(frame)
            clearness, is_accepted = crops.judge(scan, seen, self.settings)
            worths[frame], has_mask[frame] = merit * clearness, seen.is_masked
            if is_accepted:
                accepted[frame] = worths[frame]
        worths = accepted or worths
        least = self.settings.source_merit_share * max(worths.values(), default=0)
        contenders = (frame for frame in worths if worths[frame] >= least)
        return max(contenders, key=lambda at: (has_mask[at], worths[at]), default=None)

    def _view(self, instance: Instance, scan: CpuRenderer, frame: Frame) -> FrozenView:
        depth = frame.read_depth()
        camera = camera_for(instance, frame, depth.values.shape)
        assert camera, "a candidate frame holds its instance"
        support = support_mask(scan.window(camera), depth, self.tolerance_m)
        return FrozenView(frame.id, "", camera, depth, support)

    def _sight(self, instance: Instance, scan: CpuRenderer, view: FrozenView) -> crops.Sighting:
        frame = self.frames[view.frame]
        photograph = frame.read_color()
        intrinsics = frame.intrinsics_of_color(view.support.shape, photograph.shape)
        pose = color_pose(view.camera, frame.color_from_depth)
        camera, moved = Camera(intrinsics, pose, *photograph.shape[:2]), self._moved_depth(frame)
        seen = crops.sight(
            scan, photograph, camera, view.depth, frame.intrinsics, self.tolerance_m, moved
        )
        if self.settings.crop_by_mask and instance.mask_in:
            seen = crops.masked(seen, instance.mask_in(frame.id))
        if frame.read_ignored:
            seen = crops.without(seen, frame.read_ignored(), frame.intrinsics)
        return seen

    @cached_property
    def _moved_depth(self) -> Callable[[Frame], DepthFromColor | None]:
        return lru_cache(_CLEAREST_OF)(_moved_depth)  # instances share frames


def _moved_depth(frame: Frame) -> DepthFromColor | None:
    if frame.color_from_depth is None:
        return None
    return DepthFromColor(frame.read_depth(), frame.intrinsics, frame.color_from_depth)


def camera_for(instance: Instance, frame: Frame, shape: tuple[int, ...]) -> Camera | None:
    """Gives the frame's depth camera as this instance meets it; None if it is not in that frame."""
    own_poses = instance.camera_from_world
    pose = frame.camera_from_world if own_poses is None else own_poses.get(frame.id)
    return None if pose is None else Camera(frame.intrinsics, pose, shape[0], shape[1])


def support_mask(scan: Window, depth: DepthImage, tolerance_m: float) -> Mask:
    """Marks the (h, w) pixels where the scan, rendered alone, agrees with the recorded depth."""
    recorded_m = depth.metres((scan.rows, scan.columns)).astype(np.float64)
    support = np.zeros(depth.values.shape, bool)
    support[scan.rows, scan.columns] = (recorded_m > 0) & (
        np.abs(scan.depth_m - recorded_m) <= tolerance_m
    )
    return support


def take_inventory(
    instances: list[Instance], choices: list[Choice] | None, sheet: Path | None, settings: Protocol
) -> list[Instance]:
    """Lists the instances by id, with the sheet's labels, and `left_out` on those not to freeze."""
    chosen = _match(instances, choices or [], sheet)
    structure = set(map(fold, settings.structure))
    inventory = []
    for instance in sorted(instances, key=lambda one: one.id):
        choice = chosen.get(instance.id)
        label = (choice["label"] if choice else "") or instance.label
        reason = instance.left_out or ("structure" if fold(label) in structure else None)
        if choices is not None:
            reason = None if choice and choice["keep"] else reason or NOT_KEPT
        if reason is None and not face_areas(instance.mesh).sum() > 0:
            reason = "its scan has no area"
        inventory.append(replace(instance, label=label, left_out=reason))
    return inventory


def _match(
    instances: list[Instance], choices: list[Choice], sheet: Path | None
) -> dict[str, Choice]:
    ids = Names(instance.id for instance in instances)
    chosen: dict[str, Choice] = {}
    for choice in choices:
        where = f"{sheet}, line {choice['line']}"
        found = ids.require(choice["instance"], f"{where}: the scene has no instance")
        first = chosen.setdefault(found, choice)
        if (first["label"], first["keep"]) != (choice["label"], choice["keep"]):
            raise InputError(f"{where}: contradicts line {first['line']}. Remove one of them.")
    return chosen
