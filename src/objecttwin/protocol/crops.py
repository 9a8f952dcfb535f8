"""The cut-out that a generator is given, and the filter's verdict on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats, Integers, Mask, Pixels
from objecttwin.geometry.camera import Camera, DepthImage, pixels_hit, unproject
from objecttwin.geometry.transforms import transform_points
from objecttwin.protocol.parallax import DepthFromColor
from objecttwin.render.cpu import CpuRenderer

# A mask that covers less of the scan's unhidden silhouette is of something else, or of a part.
_LEAST_MASKED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Sighting:
    """An instance in one photograph."""

    photograph: Pixels  # (h, w, 3)
    camera: Camera  # the colour camera
    unhidden: Mask  # (h, w): the scan's silhouette, less what lies in front of it
    hidden_share: float
    is_masked: bool = False  # `unhidden` is the instance's 2D mask instead

    @property
    def box_px(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, the last two exclusive."""
        columns, rows = (np.flatnonzero(self.unhidden.any(axis=axis)) for axis in (0, 1))
        if not len(rows):
            return 0, 0, 0, 0
        return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1

    @property
    def size_px(self) -> int:
        left, top, right, bottom = self.box_px
        return max(right - left, bottom - top)

    @property
    def sharpness(self) -> float:
        """The variance of the grey levels' Laplacian over the unhidden pixels."""
        left, top, right, bottom = self.box_px
        around = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
        grey = self.photograph[around].sum(axis=2, dtype=np.int64)
        centre = grey[1:-1, 1:-1]
        laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * centre
        values = laplacian[self.unhidden[around][1:-1, 1:-1]] / 3
        return round(float(values.var()), 6) if len(values) else 0.0


@dataclass(frozen=True, eq=False)
class Crop:
    cutout: Pixels  # (side, side, 4), white where it is transparent
    provenance: dict[str, Any]


def sight(
    scan: CpuRenderer,
    photograph: Pixels,
    color_camera: Camera,
    depth: DepthImage,
    depth_intrinsics: Floats,
    tolerance_m: float,
    moved_depth: DepthFromColor | None = None,
) -> Sighting:
    """Finds the scan in a photograph. `moved_depth` is for a colour camera with its own pose."""
    window = scan.window(color_camera)
    hit = np.isfinite(window.depth_m)
    rows, columns = np.nonzero(hit)
    rows, columns = rows + window.rows.start, columns + window.columns.start
    rays = _rays(color_camera, rows, columns)
    if moved_depth:
        _, recorded_m = moved_depth.along(rays)
    else:  # a colour pixel's ray names its depth pixel
        inside, u, v = pixels_hit(depth_intrinsics, rays, depth.values.shape)
        recorded_m = np.zeros(len(rows))
        recorded_m[inside] = depth.metres((v, u))
    hidden = (recorded_m > 0) & (window.depth_m[hit] - recorded_m > tolerance_m)
    unhidden = np.zeros(photograph.shape[:2], bool)
    unhidden[rows, columns] = ~hidden
    return Sighting(photograph, color_camera, unhidden, float(hidden.mean()) if len(rows) else 0.0)


def _rays(camera: Camera, rows: Integers, columns: Integers) -> Floats:
    at_origin = replace(camera, camera_from_world=np.eye(4))
    return unproject(at_origin, columns.astype(float), rows.astype(float), np.ones(len(rows)))


def masked(seen: Sighting, mask: Mask | None) -> Sighting:
    """Puts a 2D mask, of any size, in the silhouette's place, if it shows the same thing."""
    if mask is None:
        return seen
    levels = Image.fromarray(mask).convert("L")
    whole = np.asarray(levels.resize(seen.unhidden.shape[::-1], Image.Resampling.BILINEAR)) > 127
    if (whole & seen.unhidden).sum() <= _LEAST_MASKED_SHARE * seen.unhidden.sum():
        return seen
    from scipy.ndimage import label

    # A speck that is far from the object would widen its crop.
    pieces, _ = label(whole, np.ones((3, 3)))
    kept = np.isin(pieces, np.unique(pieces[whole & seen.unhidden]))
    return replace(seen, unhidden=kept, is_masked=True)


def without(seen: Sighting, ignored: Mask, depth_intrinsics: Floats) -> Sighting:
    """Counts as hidden what lies in the depth image's `ignored` pixels."""
    rows, columns = np.nonzero(seen.unhidden)
    if not (len(rows) and ignored.any()):
        return seen
    inside, u, v = pixels_hit(depth_intrinsics, _rays(seen.camera, rows, columns), ignored.shape)
    lost, unhidden = inside[ignored[v, u]], seen.unhidden.copy()
    unhidden[rows[lost], columns[lost]] = False
    hidden_share = seen.hidden_share + (1 - seen.hidden_share) * len(lost) / len(rows)
    return replace(seen, unhidden=unhidden, hidden_share=hidden_share)


def judge(scan: CpuRenderer, seen: Sighting, settings: Protocol) -> tuple[float, bool]:
    """Gives a factor for how whole and sharp a view's crop would be, and the filter's verdict."""
    cut_share = _cut_share(scan, seen.camera)
    whole_share = (1 - seen.hidden_share) * (1 - cut_share)
    # A low power, since sharpness also rises with distance and with noise.
    clearness = float(whole_share**2 * (1 + seen.sharpness) ** 0.25)
    return clearness, not _rejection(seen.size_px, seen.hidden_share, cut_share, settings)


def _cut_share(scan: CpuRenderer, camera: Camera) -> float:
    """Measures the silhouette's share outside the image, on a canvas one image wider all round."""
    height, width = camera.height, camera.width
    intrinsics = camera.intrinsics.copy()
    intrinsics[:2, 2] += (width, height)
    window = scan.window(Camera(intrinsics, camera.camera_from_world, 3 * height, 3 * width))
    hit = np.isfinite(window.depth_m)
    rows = np.arange(window.rows.start, window.rows.stop) // height == 1
    columns = np.arange(window.columns.start, window.columns.stop) // width == 1
    return 1 - float(hit[np.ix_(rows, columns)].sum() / hit.sum()) if hit.any() else 0.0


def _quarter_turns(camera: Camera, up: Floats, centroid_m: Floats) -> int:
    """Counts the counter-clockwise quarter turns after which up, at the object, is the top."""
    x, y, z = transform_points(camera.camera_from_world, centroid_m[None])[0]
    up_x, up_y, up_z = (camera.camera_from_world[:3, :3] * up).sum(axis=1)
    right, down = up_x * z - x * up_z, up_y * z - y * up_z
    if z <= 0 or np.hypot(right, down) < 1e-6 * z:
        right, down = up_x, up_y - 1e-6  # from straight above, leave the image as it is
    return round(float(np.arctan2(right, -down)) / (np.pi / 2)) % 4


def _rejection(size_px: int, hidden: float, cut: float, settings: Protocol) -> str | None:
    faults = {
        f"{size_px} px across": size_px < settings.crop_min_px,
        f"{hidden:.0%} hidden": hidden > settings.crop_max_hidden_share,
        f"{cut:.0%} cut by the border": cut > settings.crop_max_cut_share,
    }
    return ", ".join(fault for fault, found in faults.items() if found) or None


def cut_out(
    scan: CpuRenderer, seen: Sighting, up: Floats, centroid_m: Floats, settings: Protocol
) -> Crop:
    left, top, right, bottom = seen.box_px
    height, width = bottom - top, right - left
    size_px = seen.size_px
    side = max(size_px + 2 * round(settings.crop_margin * size_px), 1)
    cutout = np.full((side, side, 4), (255, 255, 255, 0), np.uint8)
    unhidden = seen.unhidden[top:bottom, left:right]
    inner = cutout[(side - height) // 2 :, (side - width) // 2 :][:height, :width]
    inner[unhidden, :3] = seen.photograph[top:bottom, left:right][unhidden]
    inner[unhidden, 3] = 255
    turns = _quarter_turns(seen.camera, up, centroid_m)
    cut_share = _cut_share(scan, seen.camera)
    rejection = _rejection(size_px, seen.hidden_share, cut_share, settings)
    provenance = {
        "box_px": [left, top, right, bottom],
        "size_px": size_px,
        "quarter_turns": turns,
        "hidden_share": round(seen.hidden_share, 6),
        "cut_share": round(cut_share, 6),
        "sharpness": seen.sharpness,
        "accepted": rejection is None,
        "reason": rejection,
    }
    if settings.crop_by_mask:
        provenance["cut_by"] = "mask" if seen.is_masked else "scan"
    return Crop(np.ascontiguousarray(np.rot90(cutout, turns)), provenance)
