"""Convex hulls that every simulator accepts."""

import numpy as np
from scipy.spatial import ConvexHull

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh

MOST_CORNERS = 64  # PhysX's limit on a GPU
HAIR = 1e-4  # a flat piece's width, as a share of its mesh's longest side


def hull_of(points: Floats, least_width: float, most_corners: int = MOST_CORNERS) -> Mesh:
    """Gives the hull, facing outward. A flat one is thickened, and one with too many corners keeps
    those that stand out most."""
    middle = points.mean(axis=0)
    points = points - middle
    for axis in np.linalg.eigh(np.einsum("ni,nj->ij", points, points))[1].T:
        if (lacking := least_width - np.ptp((points * axis).sum(axis=1))) > 0:
            points = np.vstack([points - axis * lacking / 2, points + axis * lacking / 2])
    # Q9 adds the farthest point first, and TA stops after so many. Q12 bears with rounding.
    hull = ConvexHull(points, qhull_options=f"Qt Q9 Q12 TA{most_corners - 4}")
    faces = hull.simplices
    is_inward = (Mesh(points, faces).area_normals() * hull.equations[:, :3]).sum(axis=1) < 0
    faces[is_inward] = faces[is_inward, ::-1]
    return Mesh(points + middle, faces).select(np.ones(len(faces), bool))


def outside_by(hull: Mesh, points: Floats) -> Floats:
    """Gives how far each point lies beyond the hull's planes, which is negative inside it."""
    planes = ConvexHull(hull.vertices, qhull_options="QJ").equations
    return (np.einsum("ni,pi->np", points, planes[:, :3]) + planes[:, 3]).max(axis=1)
