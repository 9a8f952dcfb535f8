"""Faults planted in a true mesh or in its scan, and the rows by which their causes are judged."""

import numpy as np
import trimesh
from support.frozen_shapes import frames_of

from objecttwin.assets.debris import find_debris
from objecttwin.captures.capture import Instance
from objecttwin.formats.tables.terms import ANCHORS
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, yaw
from objecttwin.protocol.cut_edges import scan_clues
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.scoring import Scorer


def _box(mesh):
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    return (low + high) / 2, high - low


def _joined(mesh, part):
    faces = np.vstack([mesh.faces, part.faces + len(mesh.vertices)])
    return Mesh(np.vstack([mesh.vertices, part.vertices]), faces)


def misplaced(mesh, random):
    """Gives a shift by 15 to 40% of the z-up mesh's diagonal, with a turn of up to 90 degrees."""
    centre, sides = _box(mesh)
    shift = yaw(random.uniform(0, 7))[:3, 0] * random.uniform(0.15, 0.4) * np.linalg.norm(sides)
    turn = yaw(random.uniform(-1, 1) * np.pi / 2)
    return compose(affine(np.eye(3), centre + shift), turn, affine(np.eye(3), -centre))


def stretched(mesh, random):
    """One side is 1.3 to 1.8 times as long, or as short."""
    factor = random.uniform(1.3, 1.8) ** random.choice([-1, 1])
    return mesh.transformed(affine(np.diag(random.permutation([factor, 1, 1]))))


def with_slab(mesh, random):
    """On a floor that is 1.5 to 2 times as wide."""
    centre, sides = _box(mesh)
    slab = trimesh.creation.box([*sides[:2] * random.uniform(1.5, 2), 0.03 * sides[2]])
    return _joined(mesh, slab.apply_translation(centre - [0, 0, sides[2] / 2]))


def with_blob(mesh, random):
    """With a ball on top, of 35 to 50% of its diagonal."""
    centre, sides = _box(mesh)
    radius = random.uniform(0.35, 0.5) * np.linalg.norm(sides) / 2
    ball = trimesh.creation.icosphere(2, radius)
    centre[2] += sides[2] / 2 + 0.8 * radius
    return _joined(mesh, ball.apply_translation(centre))


def cut_short(scan, random):
    """Without the 30 to 50% of its faces that lie to one side."""
    along = scan.vertices[scan.faces].mean(axis=1) @ random.normal(size=3)
    return scan.select(along > np.quantile(along, random.uniform(0.3, 0.5)))


def crumpled(scan, random, tolerance_m=0.05):
    """With waves about twice as high as the tolerance."""
    phases = scan.vertices @ random.normal(size=(3, 3)) * 8
    return Mesh(scan.vertices + 2 * tolerance_m * np.sin(phases), scan.faces)


def with_scan(scorer, scan):
    """Freezes another scan in the same views. None if none of them is eligible any more."""
    instance, camera = scorer.instance, scorer.instance.views[0].camera
    depths = np.array([view.depth.metres() for view in instance.views])
    poses = [view.camera.camera_from_world for view in instance.views]
    frames = frames_of(depths, poses, intrinsics=camera.intrinsics, shape=depths.shape[1:])
    freezer = Freezer.of(frames, np.array([0.0, 0, 1]), instance.tolerance_m, instance.settings)
    (frozen,) = freezer.freeze([Instance(instance.id, instance.label, scan)])
    return frozen and Scorer(frozen.instance, "recorded", scorer.groups)


def row_of(score, **more):
    columns = {"status": score.status, "note": score.note, "debris": None}
    return columns | score.measures | score.clues | more


def scan_row(scorer):
    (score,) = scorer.score_placed(scorer.scan, [np.eye(4)])
    return row_of(score, **scan_clues(scorer.instance))


def lying_down(scorer, mesh):
    """The anchors' rows of a z-up mesh whose up is taken for x. The fit takes no heed of up."""
    return {one: row_of(scorer.score(mesh, "x", one)) for one in ANCHORS}


def rows_of(scorer, mesh):
    """Scores a z-up mesh as a study does, and gives its rows by endpoint."""
    scores = {one: scorer.score(mesh, "z", one) for one in ANCHORS}
    scores["fitted"] = scorer.score_fitted(mesh, scores["anchor"])
    debris = find_debris(mesh, np.array([0.0, 0, 1])).note or None
    return {
        endpoint: row_of(score, debris=debris, endpoint=endpoint)
        for endpoint, score in scores.items()
    }
