"""A user's program, written against the Python API of the release, 5350289. Do not edit it.

It runs in the unpacked archive and prints JSON. `program.json` there is what the release printed.
"""

import json
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import trimesh

import objecttwin
from objecttwin import InputError, load_mesh, open_frozen, render_depth

TRIANGLE = [[-1, -1, 2], [1, -1, 2], [0, 1, 2]]
INTRINSICS = [[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]]


def refusal(kind, function, *arguments, **keywords):
    """The message, or None if the call goes through."""
    try:
        function(*arguments, **keywords)
    except kind as error:
        return str(error)
    return None


def of_array(array):
    return {"shape": array.shape, "dtype": str(array.dtype)}


def of_mesh(mesh):
    return {
        "vertices": of_array(mesh.vertices),
        "faces": of_array(mesh.faces),
        "triangles": mesh.vertices[mesh.faces].ravel().tolist(),
    }


def of_score(score):
    placement = score.world_from_asset
    return {
        "status": score.status,
        "mask_iou": score.mask_iou,
        "coverage": score.coverage,
        "depth_l1_m": score.depth_l1_m,
        "yaw_ambiguous": score.yaw_ambiguous,
        "has_note": bool(score.note),
        "world_from_asset": None if placement is None else placement.tolist(),
    }


def of_depth(depth_m):
    is_seen = np.isfinite(depth_m)
    return of_array(depth_m) | {
        "seen_px": is_seen.sum(axis=(1, 2)).tolist(),
        "is_inf_elsewhere": bool(np.isposinf(depth_m[~is_seen]).all()),
        "mean_m": float(depth_m[is_seen].mean(dtype=float)),
        "centre_px": np.argwhere(is_seen)[:, 1:].mean(axis=0).tolist(),
    }


def meshes():
    found = {path.name: of_mesh(load_mesh(path)) for path in Path("meshes").iterdir()}
    return found | {
        "by_keyword": of_mesh(objecttwin.load_mesh(path="meshes/chair.glb")),
        "names_a_bad_file": "empty.glb" in refusal(InputError, load_mesh, "listed/empty.glb"),
        "names_an_absent_file": "absent.obj" in refusal(InputError, load_mesh, "absent.obj"),
    }


def scores():
    scene = objecttwin.open_frozen("results", "room", "007")
    found = {
        "ids": list(scene),
        "size": len(scene),
        "is_read_only": isinstance(scene, Mapping) and not isinstance(scene, MutableMapping),
        "holds": ["chair_1" in scene, "floor" in scene],
        "by_keyword": list(open_frozen(results=Path("results"), domain="room", scene="den").keys()),
    }
    mesh = objecttwin.load_mesh("meshes/chair.glb")  # which the generator `local` gave for each
    for instance, frozen in scene.items():
        found[instance] = {
            "id": frozen.id,
            "label": frozen.label,
            "scan": of_mesh(frozen.scan),
            "by_default": of_score(scene[instance].score(mesh)),
            "anchor": of_score(frozen.score(mesh=mesh, up="y", endpoint="anchor", backend="cpu")),
            "bounds_anchor": of_score(frozen.score(mesh, "y", "bounds_anchor", "cpu")),
        }
    chair, z_up = scene["chair_1"], trimesh.load("meshes/chair.ply")
    empty = SimpleNamespace(vertices=np.empty((0, 3)), faces=np.empty((0, 3), int))
    not_finite = SimpleNamespace(vertices=z_up.vertices * np.nan, faces=z_up.faces)
    return found | {
        "trimesh": of_score(chair.score(z_up, up="z")),
        "upside_down": of_score(chair.score(z_up, up="-z")),
        "up_as_numbers": of_score(chair.score(z_up, up=(0, 0, 1))),
        "empty": of_score(chair.score(empty)),
        "not_finite": of_score(chair.score(not_finite)),
        "refuses_an_instance": bool(refusal(KeyError, scene.__getitem__, "sofa_1")),
        "refuses_a_scene": bool(refusal(InputError, open_frozen, "results", "room", "attic")),
    }


def renders():
    depth_m = render_depth(TRIANGLE, [[0, 1, 2]], INTRINSICS, np.eye(4), (480, 640))
    chair, poses = load_mesh("meshes/chair.obj"), np.array([np.eye(4)] * 2)
    poses[:, :3, 3] = (0.11, 0.07, 2.3), (-0.13, 0.05, 1.7)
    plain, skewed = ([[61, skew, 31.5], [0, 59, 23.5], [0, 0, 1]] for skew in (0, 3))
    by_keyword = objecttwin.render_depth(
        vertices=chair.vertices,
        faces=chair.faces,
        intrinsics=[plain, skewed],
        camera_from_world=poses,
        shape=(48, 64),
        backend="cpu",
        threads=2,
    )
    by_position = render_depth(chair.vertices, chair.faces, plain, poses, (48, 64), "cpu", 1)
    view = INTRINSICS, np.eye(4), (4, 4)
    not_finite = np.full((3, 3), np.nan)
    return {
        "middle_m": float(depth_m[0, 240, 320]),
        "triangle": of_depth(depth_m),
        "by_keyword": of_depth(by_keyword),
        "by_position": of_depth(by_position),
        "refuses_a_shape": bool(refusal(ValueError, render_depth, TRIANGLE, [[0, 1]], *view)),
        "refuses_an_index": bool(refusal(ValueError, render_depth, TRIANGLE, [[0, 1, 3]], *view)),
        "refuses_a_nan": bool(refusal(ValueError, render_depth, not_finite, [[0, 1, 2]], *view)),
        "refuses_a_backend": bool(
            refusal(objecttwin.InputError, render_depth, TRIANGLE, [[0, 1, 2]], *view, "abacus")
        ),
    }


if __name__ == "__main__":
    print(json.dumps({"meshes": meshes(), "scores": scores(), "renders": renders()}))
