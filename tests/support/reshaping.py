"""What a deformation should keep, measured on meshes and with none of the control's own code."""

import numpy as np
from scipy.spatial import KDTree

from objecttwin.geometry.sampling import sample_surface
from objecttwin.render import open_renderer


def warping_m(before, after):
    """The farthest that a vertex of any large flat part ends from that part's best plane."""
    normals = before.area_normals()
    areas = np.linalg.norm(normals, axis=1)
    normals = normals / areas.clip(1e-30)[:, None]
    heights = (normals * before.vertices[before.faces[:, 0]]).sum(axis=1) / np.ptp(before.vertices)
    _, parts = np.unique(np.c_[normals, heights].round(3) + 0.0, axis=0, return_inverse=True)
    worst = 0.0
    for part in np.flatnonzero(np.bincount(parts, areas) > 0.02 * areas.sum()):
        points = after.vertices[np.unique(before.faces[parts == part])]
        points = points - points.mean(axis=0)
        worst = max(worst, np.abs(points @ np.linalg.svd(points, False)[2][-1]).max())
    return worst


def asymmetry_m(before, after):
    """How far vertices that mirrored each other in x end from doing so; None if they did not."""
    apart, partners = KDTree(before.vertices).query(before.vertices * [-1, 1, 1])
    if apart.max() > 1e-5:
        return None
    ours, theirs = after.vertices, after.vertices[partners]
    normal = np.linalg.svd(ours - theirs, False)[2][0]
    heights = (ours - ((ours + theirs) / 2).mean(axis=0)) @ normal
    return np.linalg.norm(ours - 2 * np.outer(heights, normal) - theirs, axis=1).max()


def intrusion(instance, in_room):
    """The novel views' pixels that are over a tolerance before the depth, over their support."""
    views = [view for view in instance.views if view.role == "novel"]
    renders_m = open_renderer(in_room).depth([view.camera for view in views])
    before = sum(
        (render_m < view.depth.metres() - instance.tolerance_m).sum()
        for view, render_m in zip(views, renders_m, strict=True)
    )
    return before / sum(view.support.sum() for view in views)


def chamfer_m(first, second, count=8000):
    """The mean distance from each whole surface's points to the other's, averaged both ways."""
    a, b = (sample_surface(mesh, count, seed).points for seed, mesh in enumerate((first, second)))
    return (KDTree(a).query(b)[0].mean() + KDTree(b).query(a)[0].mean()) / 2


def least_volume(deformation, points):
    """The least share of its volume that the space about any of the points keeps."""
    step = 1e-6 * np.ptp(points)
    moved = deformation.moved(points)
    slopes = [(deformation.moved(points + step * way) - moved) / step for way in np.eye(3)]
    return np.linalg.det(np.stack(slopes, axis=2)).min()
