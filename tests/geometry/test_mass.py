"""Volumes, centres and inertias against those of boxes, which are known exactly."""

import numpy as np
import pytest
import trimesh

from objecttwin.geometry.mesh import Mesh, join
from objecttwin.meshes.mass import solid_of

SIZE, CENTRE = np.array([0.4, 0.6, 1.0]), np.array([3.0, -2.0, 0.5])


def box(size=SIZE, centre=CENTRE, splits=0):
    made = trimesh.creation.box(size)
    for _ in range(splits):
        made = made.subdivide()
    return Mesh(made.vertices + centre, made.faces)


def box_inertia(size):
    return np.diag((size**2).sum() - size**2) / 12


def turned_over(mesh, which=slice(None)):
    faces = mesh.faces.copy()
    faces[which] = faces[which, ::-1]
    return Mesh(mesh.vertices, faces)


FINE, SHIFT = box(splits=3), np.array([0, 0, 0.2])
BOXES = {
    "closed": box(),
    "inside out": turned_over(box()),
    "wound at random": turned_over(FINE, slice(None, None, 3)),
    "holed": FINE.select(np.arange(len(FINE.faces)) % 11 > 0),
    "doubled": join([box(), box()]),
    "two-sided": join([box(), turned_over(box())]),
    "crossing itself": join([box(SIZE - 2 * SHIFT, CENTRE + way * SHIFT) for way in (-1, 1)]),
}


@pytest.mark.parametrize("name", BOXES)
def test_a_flawed_box_is_still_that_box(name):
    solid = solid_of(BOXES[name])
    assert solid.volume == pytest.approx(SIZE.prod(), rel=0.01)
    assert solid.centre == pytest.approx(CENTRE, abs=0.002)
    assert solid.inertia == pytest.approx(box_inertia(SIZE), abs=0.001)


def test_a_box_with_no_bottom_is_nearly_full():
    solid = solid_of(box().select(box().area_normals()[:, 2] >= 0))
    assert solid.volume == pytest.approx(SIZE.prod(), rel=0.03)
    assert solid.centre == pytest.approx(CENTRE, abs=0.015)


def test_the_space_between_thin_boards_is_empty():
    boards = [box([1, 1, 0.02], [0, 0, 0]), box([1, 1, 0.02], [0, 0, 0.3])]
    solid = solid_of(join([*boards, box([0.02, 1, 0.28], [0.49, 0, 0.15])]))
    assert solid.volume == pytest.approx(0.0456, rel=0.01)
    assert solid.centre == pytest.approx([0.49 * 0.0056 / 0.0456, 0, 0.15], abs=0.005)


def test_a_sheet_weighs_as_a_shell():
    solid = solid_of(box().select(box().area_normals()[:, 2] > 0))
    assert solid.volume == pytest.approx(0.24 * np.hypot(0.4, 0.6) / 1000)
    assert solid.centre == pytest.approx(CENTRE + np.array([0, 0, 0.5]), abs=0.003)
    assert solid.inertia == pytest.approx(box_inertia(SIZE * [1, 1, 0]), abs=0.001)


def test_a_sheared_and_mirrored_solid_agrees_with_trimesh():
    affine = np.array([[-2, 0.5, 0, 1], [0.3, 1, 0.4, 2], [0, 0.9, 0.5, 3], [0, 0, 0, 1]])
    exact = trimesh.Trimesh(box().vertices, box().faces).apply_transform(affine)
    for solid in (solid_of(box()).transformed(affine), solid_of(box().transformed(affine))):
        assert solid.volume == pytest.approx(exact.volume, rel=0.01)
        assert solid.centre == pytest.approx(exact.center_mass, abs=0.005)
        assert solid.inertia == pytest.approx(exact.moment_inertia / exact.volume, abs=0.002)
