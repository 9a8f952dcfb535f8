"""Whether a room scores the same as `frames`, as `nerfstudio` and as `colmap`.

python benchmarks/conversions.py [--real STUDY] [--keep FOLDER]

The room is the tests' procedural one, or with --real that of a study of one `frames` scene, with
16-bit depth in millimetres, one camera and `boxes`. COLMAP's files are written by pycolmap. --keep
leaves the captures in that folder.

A quaternion holds only an exact rotation, and a tracker's matrices may not be that. So a real
room's `colmap` is held against `frames` as published, with rounded poses, and with one scan for
both in place of each one's own fusion.
"""

import argparse
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import trimesh

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import layouts_sfm as sfm
from support.layouts import LAYOUTS
from support.layouts_files import lines, put
from support.layouts_sfm import APPLIED, FLIP_AXES, UNITS_PER_M, put_model
from support.tiny_study import read_rows, run_in_process

from objecttwin.captures import list_scenes, reader_of
from objecttwin.captures.capture import Frame
from objecttwin.study.loading import load_study

TARGET, DISTORTED_TARGET = 0.002, 0.01
Scores = dict[tuple[str, str], float]  # by instance and endpoint


def convert(frames: list[Frame], scene: Path) -> None:
    """Writes both formats side by side. The model has a unit of its own, as COLMAP's do."""
    (fx, _, cx), (_, fy, cy), _ = frames[0].intrinsics.tolist()
    lens, (height, width) = (fx, fy, cx + 0.5, cy + 0.5), frames[0].read_depth().values.shape
    entries, names, poses = [], [], []
    for frame in frames:
        depth, color, *_ = (source.path for source in frame.sources)
        name, depth_name = f"{frame.id:06d}{color.suffix}", f"depth/{frame.id:06d}.png"
        shutil.copy(color, put(scene / "images" / name, b""))
        shutil.copy(depth, put(scene / depth_name, b""))
        pose = APPLIED @ np.linalg.inv(frame.camera_from_world) @ FLIP_AXES
        paths = {"file_path": f"images/{name}", "depth_file_path": depth_name}
        entries.append(paths | {"transform_matrix": pose})
        rounded = np.linalg.inv(frame.camera_from_world)
        left, _, right = np.linalg.svd(rounded[:3, :3])
        rounded[:3, :3] = left @ right
        put(scene / f"rounded/{frame.id}.txt", lines(rounded, "%.17g"))
        rounded[:3, 3] *= UNITS_PER_M
        poses.append(np.linalg.inv(rounded))
        names.append(name)
    top = dict(zip(("fl_x", "fl_y", "cx", "cy", "w", "h"), (*lens, width, height), strict=True))
    put(scene / "transforms.json", top | {"applied_transform": APPLIED[:3], "frames": entries})
    put_model(scene / "sparse/0", names, [("PINHOLE", lens, (height, width))] * len(names), poses)


def mask_ious(domain: dict[str, Any], folder: Path) -> Scores:
    study = {
        "domains": {"room": domain},
        "generators": {"box": {"baseline": "box"}},
        "statistics": {"replicates": 100},
        "scoring": {"fitted": False, "surface": False},
    }
    run_in_process(put(folder / "study.yaml", study), folder / "results", "cell", "room", "box")
    rows = read_rows(folder / "results/cells/room/box/instances.parquet")
    return {(row["instance"], row["endpoint"]): row["mask_iou"] for row in rows}


def agree(scores: dict[str, Scores], first: str, second: str, target: float = TARGET) -> bool:
    assert scores[first].keys() == scores[second].keys()
    apart = [abs(value - scores[second][key]) for key, value in scores[first].items()]
    print(
        f"  {first} against {second}: {len(apart)} MaskIoUs differ by {np.mean(apart):.4f} on "
        f"average and {max(apart):.4f} at most ({target} allowed)"
    )
    return max(apart) <= target


def compare_procedural(folder: Path) -> bool:
    exact = {
        "nerfstudio": sfm.nerfstudio,
        "binary": sfm.colmap,
        "text": sfm.colmap_text,
        "dense": sfm.colmap_dense,
        "npz": sfm.depth_anything,
        "mini_npz": partial(sfm.depth_anything, kind="mini_npz"),
        "auto": lambda place: sfm.colmap(place) | {"pose_units_per_m": "auto"},
    }
    lenses = {"pinhole": (0, 0, 0, 0), "distorted": (-0.1, 0.01, 0.004, -0.003)}
    large = {name: partial(sfm.colmap_through, lens=lens, zoom=4) for name, lens in lenses.items()}
    writers = {"frames": LAYOUTS["frames"]} | exact | large
    scores = {
        name: mask_ious(write(folder / name), folder / name) for name, write in writers.items()
    }
    met = [agree(scores, name, "frames") for name in exact]
    return all([*met, agree(scores, "distorted", "pinhole", DISTORTED_TARGET)])


def compare_real(study: Path, folder: Path) -> bool:
    (domain,) = load_study(study.resolve()).domains.values()
    (scene,) = list_scenes(domain)
    reader = reader_of(domain, scene)
    convert(reader.stream.frames, folder / scene)
    scan = reader.whole_surface().read()
    trimesh.Trimesh(scan.vertices, scan.faces, process=False).export(folder / "scan.ply")
    typed = json.loads(domain.model_dump_json(exclude_unset=True))
    shared = {key: typed[key] for key in ("up", "boxes", "box_cut") if key in typed}
    shared["root"] = str(folder / scene)
    depth = {"depth": "depth/*.png", "depth_units_per_m": 1000, "pose_units_per_m": UNITS_PER_M}
    rounded = {"poses": f"{folder / scene}/rounded/*.txt", "pose_direction": "world_from_camera"}
    domains = {
        "frames": typed,
        "rounded": typed | rounded,
        "nerfstudio": {"format": "nerfstudio"} | shared,
        "colmap": {"format": "colmap"} | shared | depth,
    }
    one_scan = {"mesh": str(folder / "scan.ply"), "mesh_units_per_m": 1}
    domains |= {f"{name}_one_scan": domains[name] | one_scan for name in ("frames", "colmap")}
    scores = {name: mask_ious(keys, folder / name) for name, keys in domains.items()}

    met = [agree(scores, name, "frames") for name in ("nerfstudio", "colmap")]
    # To tell how much of a miss comes of poses that a quaternion cannot hold.
    agree(scores, "rounded", "frames")
    agree(scores, "colmap_one_scan", "frames_one_scan")
    return all([*met, agree(scores, "colmap", "rounded")])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder, study = (arguments.keep or Path(scratch)).resolve(), arguments.real
        return int(not (compare_real(study, folder) if study else compare_procedural(folder)))


if __name__ == "__main__":
    sys.exit(main())
