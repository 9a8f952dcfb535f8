"""Writing a frozen scene."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from objecttwin.base.digests import folder_digests, json_digest
from objecttwin.base.files import write_image, write_json
from objecttwin.captures.capture import Frame, Instance
from objecttwin.formats.frozen.corrections import HOLES
from objecttwin.formats.frozen.files import FORMAT_VERSION, SCENE_FILE, write_arrays
from objecttwin.protocol.freeze import NO_VIEW, Freezer, Frozen
from objecttwin.protocol.instance import FrozenView


def write_scene(
    folder: Path,
    inventory: list[Instance],
    freezer: Freezer,
    agreement: dict[str, Any] | None,
    corrections: Sequence[str] = (),
    is_up_found: bool = False,
    more: Mapping[str, Any] | None = None,
) -> None:
    """Freezes the instances that are not left out, one at a time, into an empty folder.

    `more` joins the scene's record.
    """
    wanted = [instance for instance in inventory if not instance.left_out]
    records, reasons = {}, {instance.id: instance.left_out for instance in inventory}
    for instance, frozen in zip(wanted, freezer.freeze(wanted), strict=True):
        reasons[instance.id] = frozen.left_out if frozen else NO_VIEW
        if frozen and not frozen.left_out:
            records[instance.id] = _write_instance(folder, frozen)
    if freezer.marked_frames:
        corrections = [*corrections, HOLES]
    write_json(
        folder / SCENE_FILE,
        {
            "format_version": FORMAT_VERSION,
            "up": freezer.up.tolist(),
            **({"is_up_found": True} if is_up_found else {}),
            "tolerance_m": freezer.tolerance_m,
            "protocol": freezer.settings.as_frozen(),
            "agreement": agreement,
            "inventory": [
                {
                    "instance": instance.id,
                    "label": instance.label,
                    "included": instance.id in records,
                    "reason": reasons[instance.id],
                }
                for instance in inventory
            ],
            "instances": records,
            "files": folder_digests(folder),
            **({"corrections": list(corrections)} if corrections else {}),
            **({"undistorted": lenses} if (lenses := _lenses(freezer.frames.values())) else {}),
            **(more or {}),
        },
    )


def _lenses(frames: Iterable[Frame]) -> list[dict[str, Any]]:
    """Lists each distortion that was taken out of the images, and of which frames."""
    groups = defaultdict(list)
    for frame in frames:
        for image, lens in (("depth", frame.distortion), ("color", frame.color_distortion)):
            if lens:
                groups[image, lens].append(frame.id)
    return [
        {"image": image, "model": lens.model, **lens.named, "frames": ids}
        for (image, lens), ids in groups.items()
    ]


def _write_instance(folder: Path, frozen: Frozen) -> dict[str, Any]:
    instance, source = frozen.instance, frozen.instance.source_view
    # Ids may differ only in case, which some file systems would merge.
    stem = json_digest(instance.id)[:16]
    arrays_file, crop_file = f"instances/{stem}.npz", f"crops/{stem}.png"
    photograph_file = f"photographs/{source.frame}.jpg"
    pose = instance.color_from_depth
    write_arrays(
        folder / arrays_file,
        vertices=instance.scan.vertices,
        faces=instance.scan.faces,
        **{f"support_{view.frame}": np.packbits(view.support) for view in instance.views},
    )
    for name, pixels, kind, options in (
        (crop_file, frozen.crop.cutout, "PNG", {"compress_level": 3}),
        (photograph_file, frozen.photograph, "JPEG", {"quality": 95}),
    ):
        if not (folder / name).exists():
            write_image(folder / name, Image.fromarray(pixels), kind, **options)
    return {
        "arrays": arrays_file,
        "views": [_write_view(folder, view) for view in instance.views],
        "anchor": {
            "scan": instance.anchor.scan.to_json(),
            "toward_camera_rad": instance.anchor.toward_camera_rad,
        },
        "crop": {
            **frozen.crop.provenance,
            "frame": source.frame,
            "file": crop_file,
            "photograph": photograph_file,
            "color_intrinsics": frozen.color_intrinsics.tolist(),
            **({} if pose is None else {"color_from_depth": pose.tolist()}),
        },
    }


def _write_view(folder: Path, view: FrozenView) -> dict[str, Any]:
    depth_file = f"depth/{view.frame}.npz"
    if not (folder / depth_file).exists():
        write_arrays(folder / depth_file, values=view.depth.values)
    return {
        "frame": view.frame,
        "role": view.role,
        "support_px": int(np.count_nonzero(view.support)),
        "intrinsics": view.camera.intrinsics.tolist(),
        "camera_from_world": view.camera.camera_from_world.tolist(),
        "depth": depth_file,
        "depth_units_per_m": view.depth.units_per_m,
    }
