from itertools import combinations

import numpy as np
import pytest
import trimesh
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from objecttwin.demo.shapes import Box, solid, turned
from objecttwin.demo.walk import walk
from objecttwin.demo.writing import DOMAINS, demo_room

RED, BLUE = (255, 0, 0), (0, 0, 255)


def surface(shape):
    mesh = shape.mesh()
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


def test_a_solid_is_the_outside_of_its_boxes_less_its_hollows():
    base = Box((0, 4), (0, 2), (0, 1), RED)
    tower = Box((0, 1), (0, 2), (0.5, 3), BLUE)
    pit = Box((2, 3), (0.5, 1.5), (0.5, 1), None)
    shape = solid([base, tower, pit])
    for version in (shape, shape.subdivided(0.3)):
        assert surface(version).volume == pytest.approx(8 + 4 - 0.5)
        assert surface(version).area == pytest.approx(28 + 12 + 2)
    assert surface(shape).is_watertight


def test_a_turned_cylinder_is_a_closed_prism_facing_outward():
    cylinder = surface(turned([(1, 0), (1, 2)], RED, centre=(3, 4)))
    assert cylinder.is_watertight
    assert cylinder.volume == pytest.approx(2 * 8 * np.sin(np.pi / 8))


@pytest.mark.parametrize("number", range(5))
@pytest.mark.parametrize("domain", DOMAINS)
def test_pieces_and_cameras_are_in_the_room_and_clear_of_each_other(domain, number):
    room, rng = demo_room(domain, number)
    assert 5 <= len(room.pieces) <= 8
    hulls = [ConvexHull(piece.placed().mesh().vertices) for piece in room.pieces.values()]
    eyes = np.array([camera.position_m for camera in walk(room, rng)])
    for points in (eyes, *(hull.points for hull in hulls)):
        assert (np.abs(points[:, :2]) < room.half_size_m).all()
    for hull in hulls:
        outside_m = eyes @ hull.equations[:, :3].T + hull.equations[:, 3]
        assert outside_m.max(axis=1).min() > 0.1
    for first, second in combinations(hulls, 2):
        planes = np.vstack([first.equations, second.equations])
        a_millimetre_inside_both = linprog(
            np.zeros(3), planes[:, :3], -planes[:, 3] - 0.001, bounds=(None, None)
        )
        assert not a_millimetre_inside_both.success
