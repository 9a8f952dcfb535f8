"""Whether a scene's scans agree with its recorded depth. Freezing and `check` both ask here.

A point of a scan is confirmed where the depth is within the tolerance of it, and contradicted
where the camera saw through it. Behind the depth it is hidden, which is no evidence either way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame, Instance, evenly_spaced
from objecttwin.captures.ray_depth import bends_planes
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage, pixels_hit
from objecttwin.geometry.sampling import sample_surface

FRAMES = 16
# The only ways to disagree with depth that is rendered from the scan.
OFF_THE_RENDER = "the instances are out of view, or do not lie on the scene's mesh"
_SAMPLES = 512
# Less of an instance's sample than this is a sliver, whose figures would be chance.
_LEAST_SAMPLE_SHARE = 0.02
# A scan shrunk to a speck agrees with whatever surface it lies on.
_LEAST_IMAGE_SHARE = 0.0005
_DIGITS = 4


class Samples(NamedTuple):
    """Each is (instances, points, 3), in the world."""

    points: Floats
    normals: Floats  # as long as the area that a point stands for


class Shot(NamedTuple):
    """One depth image, and the camera as each instance meets it."""

    depth: DepthImage
    intrinsics: Floats
    camera_from_world: Floats  # (instances, 4, 4); zeros for one that is not in the frame


@dataclass(frozen=True, eq=False)
class Agreement:
    """The arrays have a value an instance, NaN where the depth says nothing of it."""

    shares: Floats  # confirmed, of the pixels that are confirmed or contradicted
    seen_shares: Floats  # confirmed, of its measured pixels in the view where that is most
    frames: int
    is_bent: bool = False  # ray length seems to be taken for camera z, or the reverse

    @property
    def tested(self) -> int:
        return int(np.isfinite(self.shares).sum())

    @property
    def share(self) -> float:
        return round(float(np.nansum(self.shares)) / max(self.tested, 1), _DIGITS)

    @property
    def seen_share(self) -> float:
        return round(float(np.nansum(self.seen_shares)) / max(self.tested, 1), _DIGITS)

    def fault(self, settings: Protocol) -> str | None:
        """Says why the scene fails, if it does."""
        if self.is_bent and settings.min_agreement:
            return "the depth bends flat surfaces, as it does when `depth_along` is wrong"
        if self.share < settings.min_agreement and not self.tested:
            return "agreement 0: the scan is out of view, a speck, or behind the recorded depth"
        if self.share < settings.min_agreement:
            return f"agreement {self.share:.3f}, under the {settings.min_agreement:g} required"
        if self.seen_share < settings.min_seen_share:
            return (
                f"the scan lies behind the recorded depth: {self.seen_share:.3f} of it is seen, "
                f"under the {settings.min_seen_share:g} required"
            )
        return None


def require_agreement(
    inventory: Sequence[Instance],
    frames: Sequence[Frame],
    tolerance_m: float,
    settings: Protocol,
    is_rendered: bool = False,
) -> dict[str, Any] | None:
    """Refuses a scene that fails, or gives its figures.

    It has none with no instance to freeze, or with depth that is rendered from the scan.
    """
    instances = [instance for instance in inventory if not instance.left_out]
    if not instances:
        return None
    agreement = scene_agreement(instances, frames, tolerance_m, settings)
    if fault := agreement.fault(settings):
        fault = (
            OFF_THE_RENDER if is_rendered else f"the scan and the recorded depth disagree ({fault})"
        )
        raise InputError(
            f"{fault}. Run `objecttwin check` on the study to find the cause, or `exclude` the "
            "scene."
        )
    if is_rendered:
        return None
    shares = {"share": agreement.share, "seen_share": agreement.seen_share}
    return shares | {"instances": agreement.tested, "frames": agreement.frames}


def scene_agreement(
    instances: Sequence[Instance], frames: Sequence[Frame], tolerance_m: float, settings: Protocol
) -> Agreement:
    """Tests a few candidate frames. Those may miss the instances, so only all can fail it."""
    samples, few = sample_instances(instances), evenly_spaced(frames, FRAMES)
    shots = [shot_of(frame, instances) for frame in few]
    agreement = measure(samples, shots, tolerance_m, settings)
    if agreement.fault(settings) and len(few) < len(frames):
        every = (shot_of(frame, instances) for frame in frames)
        agreement = measure(samples, every, tolerance_m, settings)
    return replace(agreement, is_bent=bends_planes((one.depth, one.intrinsics) for one in shots))


def sample_instances(instances: Sequence[Instance], count: int = _SAMPLES) -> Samples:
    samples = [sample_surface(instance.mesh, count) for instance in instances]
    normals = [one.normals * one.area_each for one in samples]
    return Samples(np.array([one.points for one in samples]), np.array(normals))


def shot_of(frame: Frame, instances: Sequence[Instance]) -> Shot:
    poses = [
        frame.camera_from_world
        if one.camera_from_world is None
        else one.camera_from_world.get(frame.id, np.zeros((4, 4)))
        for one in instances
    ]
    return Shot(frame.read_depth(), frame.intrinsics, np.array(poses))


def measure(
    samples: Samples, shots: Iterable[Shot], tolerance_m: float, settings: Protocol
) -> Agreement:
    tallies = zip(*(_tally(samples, shot, tolerance_m) for shot in shots), strict=True)
    areas, counts, image_shares = map(np.array, tallies)
    least = _LEAST_SAMPLE_SHARE * samples.points.shape[1]
    tested = (counts[:, :2].sum(axis=(0, 1)) >= least) & (
        image_shares.max(axis=0) > min(_LEAST_IMAGE_SHARE, settings.min_support_share / 2)
    )
    confirmed, contradicted, _ = areas.sum(axis=0)
    shares = confirmed / np.where(tested, confirmed + contradicted, np.nan)
    usable = (counts[:, 2] >= least) & (areas[:, 2] > 0)
    seen_shares = (areas[:, 0] / np.where(usable, areas[:, 2], np.inf)).max(axis=0)
    return Agreement(shares, np.where(tested, seen_shares, np.nan), len(areas))


class _Tally(NamedTuple):
    """The first two are (3, instances): what is confirmed, contradicted, and measured at all."""

    areas_m2: Floats  # as the camera faces them; in pixels, one near view would outweigh the rest
    counts: Floats
    image_shares: Floats  # (instances,), confirmed or contradicted


def _tally(samples: Samples, shot: Shot, tolerance_m: float) -> _Tally:
    turns, (count, each, _) = shot.camera_from_world[:, :3, :3], samples.points.shape
    points = np.einsum("nij,nkj->nki", turns, samples.points)
    points = (points + shot.camera_from_world[:, None, :3, 3]).reshape(-1, 3)
    height, width = shot.depth.values.shape
    rows, u, v = pixels_hit(shot.intrinsics, points, (height, width))
    stored = shot.depth.values[v, u]
    rows = rows[stored > 0]
    owners, points = rows // each, points[rows]
    behind_m = points[:, 2] - stored[stored > 0] / np.float64(shot.depth.units_per_m)
    normals = np.einsum("nij,nj->ni", turns[owners], samples.normals.reshape(-1, 3)[rows])
    facing_m2 = (points * normals).sum(axis=1) / points[:, 2]
    sides, areas_m2 = 2 * owners + (facing_m2 > 0), np.abs(facing_m2)

    def larger_side(weights: Floats) -> Floats:
        """Sums the larger of front and back: they share pixels, and no winding tells which."""
        return np.maximum(*np.bincount(sides, weights, 2 * count).reshape(-1, 2).T)

    kinds = np.abs(behind_m) <= tolerance_m, behind_m < -tolerance_m, np.ones(len(rows), bool)
    areas_px = areas_m2 * shot.intrinsics[0, 0] * shot.intrinsics[1, 1] / points[:, 2] ** 2
    return _Tally(
        np.array([larger_side(areas_m2 * kind) for kind in kinds]),
        np.array([np.bincount(owners, kind, count) for kind in kinds]),
        larger_side(areas_px * (behind_m <= tolerance_m)) / (height * width),
    )
