"""ScanNet's frames as files: the Python and C++ readers' exports, and `scannet_frames_25k`."""

from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.text import read_text
from objecttwin.captures.cameras import checked_intrinsics, read_intrinsics, read_poses
from objecttwin.captures.capture import MM_PER_M, Source, whole_files
from objecttwin.captures.domains import DatasetDomain
from objecttwin.captures.files.images import check_size, image_shape
from objecttwin.captures.folders import by_number, find, find_one
from objecttwin.captures.pairing import (
    complete_frames,
    file_frame,
    lead_images,
    photograph_frame,
    tracked_cameras,
)
from objecttwin.captures.reader import Stream
from objecttwin.geometry.arrays import Floats

_FIX = "Export the frames again, with their colour, depth, poses and intrinsics."
_RECORDED_SHAPES = ((480, 640), (968, 1296))
_KINDS = ("depth", "color", "pose")


def holds_export(folder: Path, kind: str = "depth") -> bool:
    return (folder / kind).is_dir() or (folder / "_info.txt").is_file()


def export_paths(folder: Path) -> list[Path]:
    if (folder / "_info.txt").is_file():
        return [folder]
    names = (*_KINDS, "intrinsic", "intrinsics_depth.txt", "intrinsics_color.txt", "_info.txt")
    return [folder / name for name in names]


def read_export(folder: Path, domain: DatasetDomain) -> Stream:
    if (folder / "_info.txt").is_file():
        patterns = [f"*.{kind}.*" for kind in _KINDS]
        sources = [folder / "_info.txt"]
        depth_camera, color_camera, units_per_m = read_info(sources[0])
    else:
        patterns = [f"{kind}/[0-9]*" for kind in _KINDS]
        prefix = "intrinsic/intrinsic" if (folder / "intrinsic").is_dir() else "intrinsics"
        sources = [find_one(folder, f"{prefix}_{kind}.txt", _FIX) for kind in _KINDS[:2]]
        depth_camera, color_camera = map(read_intrinsics, sources)
        units_per_m = MM_PER_M
    lead, kind = lead_images(folder, patterns[0], patterns[1], _FIX, domain)
    colors, poses = (by_number(find(folder, pattern, _FIX)) for pattern in patterns[1:])
    notes: list[str] = []
    partners = {"pose": poses, "colour image": colors}
    ids = complete_frames(lead, partners, notes, skip=domain.skip_unpaired, kind=kind)
    cameras = tracked_cameras(ids, read_poses([poses[i] for i in ids]), poses.get, notes)
    images = lead[min(cameras)], colors[min(cameras)]
    shape, (height, width) = map(image_shape, images)
    if domain.is_rendered:  # at the size that the depth camera's matrix is for
        columns, rows = domain.intrinsics_size or np.rint(2 * depth_camera[:2, 2] + 1).clip(0, 1e9)
        shape = int(rows), int(columns)
        check_size(f"{sources[0]}, by its centre", *shape)
    # Turned colour is fitted as it will lie once `color_turn_deg`, which it needs, is set.
    is_turned = (width - height) * (shape[1] - shape[0]) < 0 and domain.color_turn_deg != 0
    color_shape = (width, height) if is_turned else (height, width)
    fitted = _fitted(depth_camera, images[0], shape), _fitted(color_camera, images[1], color_shape)
    frames = [
        photograph_frame(i, camera, shape, colors[i], *fitted)
        if domain.is_rendered
        else file_frame(i, camera, lead[i], units_per_m, colors[i], *fitted)
        for i, camera in cameras.items()
    ]
    stream = Stream(frames, whole_files([*sources, *images]), tuple(notes))
    return stream.posed_by({frame: Source(poses[frame]) for frame in ids})


def read_info(path: Path) -> tuple[Floats, Floats, float]:
    lines = (line.partition("=") for line in read_text(path).splitlines())
    fields = {key.strip(): value for key, _, value in lines}
    try:
        depth, color = (
            np.array(fields[f"m_calibration{kind}Intrinsic"].split(), float).reshape(4, 4)
            for kind in ("Depth", "Color")
        )
        units_per_m = float(fields["m_depthShift"])
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: lacks its intrinsics or its depth shift. {_FIX}") from error
    if not 0 < units_per_m < np.inf:
        raise InputError(f"{path}: its depth shift is {units_per_m}. {_FIX}")
    return checked_intrinsics(depth, path), checked_intrinsics(color, path), units_per_m


def _fitted(intrinsics: Floats, image: Path, shape: tuple[int, int]) -> Floats:
    """Fits intrinsics to an image that the exporter resized. Their centre gives their size."""

    def off_centre(size: tuple[int, int]) -> float:
        return float(np.abs((intrinsics[1::-1, 2] + 0.5) / size - 0.5).max())

    recorded = min((shape, *_RECORDED_SHAPES), key=off_centre)
    if off_centre(recorded) > 0.15:
        raise InputError(
            f"{image}: is {shape[1]} x {shape[0]}, but its intrinsics are centred on "
            f"({intrinsics[0, 2]:.0f}, {intrinsics[1, 2]:.0f}). {_FIX}"
        )
    # It resizes with OpenCV's INTER_NEAREST, which samples corners: no half pixel is added.
    return intrinsics * [[shape[1] / recorded[1]], [shape[0] / recorded[0]], [1]]
