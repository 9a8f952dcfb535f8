"""The surface measures by Open3D's rays, trimesh's samples and scipy's k-d tree.

Of ObjectTwin it takes only data: an instance's scan, cameras, depth, up and tolerance.
"""

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

NEAR_M = 0.01
OF_NOTHING = dict.fromkeys(["accuracy_m", "completeness_m", "chamfer_m"]) | dict.fromkeys(
    ["fscore", "fine_fscore", "normal_consistency"], 0.0
)


def reference_measures(instance, asset, world_from_asset):
    """Gives every surface column of the `instances` table, the whole ones included."""
    t = instance.tolerance_m
    scan = trimesh.Trimesh(instance.scan.vertices, instance.scan.faces, process=False)
    placed = asset.vertices @ world_from_asset[:3, :3].T + world_from_asset[:3, 3]
    placed = trimesh.Trimesh(placed, asset.faces, process=False)
    cast_scan, cast_asset = _caster(scan), _caster(placed)
    of_scan, of_asset = {"source": [], "novel": []}, {"source": [], "novel": []}
    for view in instance.scoring_views:
        d = view.depth.values / view.depth.units_per_m
        (zs, scan_points), (z, asset_points) = cast_scan(view.camera), cast_asset(view.camera)
        s = (d > 0) & (abs(zs - d) <= t)
        of_scan[view.role].append(scan_points(s))
        of_asset[view.role].append(asset_points(np.isfinite(z) & (d > 0) & ((z <= d + t) | s)))

    eye = np.linalg.inv(instance.source_view.camera.camera_from_world)[:3, 3]
    across = np.cross(instance.anchor.up, eye - scan.centroid)
    across /= np.linalg.norm(across)
    axes = np.array([across, np.cross(instance.anchor.up, across), instance.anchor.up])

    def thinned(clouds):
        cloud = np.concatenate(clouds)
        on_grid = (cloud[:, :3] - scan.centroid) @ axes.T / (t / 5)
        cells = np.rint(on_grid)
        order = np.lexsort([np.linalg.norm(on_grid - cells, axis=1), *cells.T])
        return cloud[order[np.diff(cells[order], axis=0, prepend=np.inf).any(axis=1)]]

    columns = {}
    for prefix, roles in {"": [*of_scan], "source_": ["source"], "novel_": ["novel"]}.items():
        sides = [[one for role in roles for one in side[role]] for side in (of_asset, of_scan)]
        values = _compared(*map(thinned, sides), t) if sides[0] else dict.fromkeys(OF_NOTHING)
        columns |= {prefix + name: value for name, value in values.items()}
    whole = _compared(_sampled(placed, seed=5), _sampled(scan, seed=6), t)
    return columns | {f"whole_{name}": whole[name] for name in ("chamfer_m", "fscore")}


def _caster(mesh):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))

    def cast(camera):
        """Gives camera z, and a function from a mask to its pixels' points and normals."""
        world_from_camera = np.linalg.inv(camera.camera_from_world)
        to_ray = world_from_camera[:3, :3] @ np.linalg.inv(camera.intrinsics)
        v, u = np.ogrid[: camera.height, : camera.width]
        rays = u[..., None] * to_ray[:, 0] + (v[..., None] * to_ray[:, 1] + to_ray[:, 2])
        eye = world_from_camera[:3, 3]
        shot = np.concatenate([eye + NEAR_M * rays, rays], axis=-1, dtype=np.float32)
        hits = scene.cast_rays(shot, nthreads=1)
        z, faces = hits["t_hit"].numpy().astype(float) + NEAR_M, hits["primitive_ids"].numpy()
        return z, lambda mask: np.hstack(
            [eye + rays[mask] * z[mask, None], mesh.face_normals[faces[mask]]]
        )

    return cast


def _sampled(mesh, seed):
    points, faces = trimesh.sample.sample_surface(mesh, 20_000, seed=seed)
    return np.hstack([points, mesh.face_normals[faces]])


def _compared(asset, scan, t):
    if not len(asset):
        return OF_NOTHING
    # These options suit points that lie far from the tree's.
    trees = (cKDTree(one[:, :3], 32, False, balanced_tree=False) for one in (scan, asset))
    (to_scan, in_scan), (to_asset, in_asset) = (
        tree.query(one[:, :3]) for tree, one in zip(trees, (asset, scan), strict=True)
    )

    def fscore(threshold):
        precision, recall = np.mean(to_scan <= threshold), np.mean(to_asset <= threshold)
        return 2 / (1 / precision + 1 / recall) if precision and recall else 0.0

    cosines = [
        abs((ours[:, 3:] * theirs[:, 3:]).sum(axis=1)).mean()
        for ours, theirs in ((asset, scan[in_scan]), (scan, asset[in_asset]))
    ]
    return {
        "accuracy_m": to_scan.mean(),
        "completeness_m": to_asset.mean(),
        "chamfer_m": (to_scan.mean() + to_asset.mean()) / 2,
        "fscore": fscore(t),
        "fine_fscore": fscore(2 * t / 5),
        "normal_consistency": np.mean(cosines),
    }
