import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support.mesh_files import area

from objecttwin.assets.debris import find_debris
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, upright_from
from objecttwin.meshes import MESH_SUFFIXES, load_mesh

UP = np.array([0.0, 0.0, 1.0])


def box(size, x=0.0, y=0.0, bottom=0.0):
    shape = trimesh.creation.box(size)
    return Mesh(np.add(shape.vertices, [x, y, bottom + size[2] / 2]), shape.faces)


def turned(*profile):
    """A solid of revolution, from (radius, height) pairs."""
    shape = trimesh.creation.revolve(np.array(profile, float), sections=24)
    return Mesh(shape.vertices, shape.faces)


def legs(height, bottom=0.0):
    return [box([0.04, 0.04, height], x, y, bottom) for x in (-0.5, 0.5) for y in (-0.3, 0.3)]


def as_is(mesh):
    return mesh


def subdivided(mesh):
    once = trimesh.remesh.subdivide(mesh.vertices, mesh.faces)
    return Mesh(*trimesh.remesh.subdivide(*once))


def shuffled_soup(mesh):
    corners = np.random.default_rng(0).permutation(mesh.vertices[mesh.faces]).reshape(-1, 3)
    return Mesh(np.vstack([corners, [[99, 99, -99]]]), np.arange(len(corners)).reshape(-1, 3))


def yawed_in_millimetres(mesh):
    return Mesh(
        Rotation.from_euler("z", 45, degrees=True).apply(mesh.vertices) * 1000 + 77, mesh.faces
    )


TABLE = [box([1.2, 0.8, 0.03], bottom=0.7), *legs(0.7)]
CUBE = box([1, 1, 1])
SPECK = [0.02, 0.02, 0.02]
SOUND = {
    "table": TABLE,
    "table with legs short of its top": [TABLE[0], *legs(0.67)],
    "upturned table": [box([1.2, 0.8, 0.03]), *legs(0.7, 0.03)],
    "pedestal table": [
        turned((0, 0), (0.3, 0), (0.3, 0.02), (0.03, 0.02), (0.03, 0.7), (0.4, 0.7), (0, 0.72))
    ],
    "floor lamp": [
        box([0.4, 0.4, 0.015]),
        box([0.02, 0.02, 1.5]),
        box([0.1, 0.1, 0.1], bottom=1.5),
    ],
    "desk lamp": [
        box([0.2, 0.2, 0.008]),
        box([0.01, 0.01, 0.3]),
        box([0.1, 0.1, 0.08], bottom=0.3),
    ],
    "laptop": [box([0.3, 0.2, 0.008]), box([0.3, 0.005, 0.2], y=0.1)],
    "lid with a knob": [box([0.25, 0.25, 0.005]), box([0.03, 0.03, 0.03])],
    "rug": [box([2, 3, 0.01])],
    "sheet": [box([2, 3, 0])],
    "panel": [box([2, 0.02, 1])],
    "pair of shoes": [box([0.1, 0.3, 0.1]), box([0.1, 0.3, 0.1], x=0.3)],
    "speck inside": [CUBE, box(SPECK, bottom=0.5)],
    "chain": [CUBE, *(box(SPECK, x=0.55 + 0.05 * link) for link in range(20))],
    "scattered beads": [box(SPECK, x=bead) for bead in range(60)],
}
# The object, its debris, and the note's words.
LITTERED = {
    "floater": (TABLE, [box(SPECK, bottom=1.2)], "a floater"),
    "floaters": (
        [CUBE],
        [box(SPECK, x=2), box(SPECK, x=2.03), box(SPECK, bottom=-1)],
        "3 floaters",
    ),
    "slab": (TABLE, [box([2.2, 2.2, 0.04], bottom=-0.04)], "a floor slab"),
    "sheet": ([CUBE], [box([3, 3, 0], bottom=-0.001)], "a floor slab"),
    "disc": ([CUBE], [turned((0, -0.05), (1.5, -0.05), (1.5, 0), (0, 0))], "a floor slab"),
    "slab under a lamp": (SOUND["floor lamp"], [box([2, 2, 0.02], bottom=-0.02)], "a floor slab"),
    "floater over a slab": (
        [CUBE],
        [box([3, 3, 0.02], bottom=-0.02), box(SPECK, x=1.4, bottom=0.8)],
        "a floor slab and a floater",
    ),
}
# So that subdividing gives the object and its slab no vertex in common.
OFF_CENTRE = affine(translation=(0.013, 0.007, 0))
any_form = pytest.mark.parametrize("form", [as_is, subdivided, shuffled_soup, yawed_in_millimetres])


@any_form
@pytest.mark.parametrize("name", SOUND)
def test_sound_objects_have_no_debris(name, form):
    debris = find_debris(form(join(SOUND[name])), UP)
    assert debris.note == ""
    assert not debris.faces.any()


@any_form
@pytest.mark.parametrize("name", LITTERED)
def test_exactly_the_debris_is_flagged(name, form):
    kept, litter, words = LITTERED[name]
    mesh = form(join([*kept, *(part.transformed(OFF_CENTRE) for part in litter)]))
    debris = find_debris(mesh, UP)
    assert debris.note == f"Its box is stretched by {words}."
    assert area(mesh.select(~debris.faces)) == pytest.approx(area(form(join(kept))))


@pytest.mark.parametrize("form", [as_is, subdivided, shuffled_soup])
def test_a_rough_slab_fused_to_the_object_is_cut_away(form):
    fused = turned(
        (0, 0), (1.5, 0), (1.5, 0.04), (0.9, 0.05), (0.53, 0.04), (0.5, 0.07), (0.5, 1), (0, 1)
    )
    mesh = form(fused)
    kept = mesh.select(~find_debris(mesh, UP).faces)
    np.testing.assert_allclose(np.ptp(kept.vertices, axis=0), [1.06, 1.06, 0.96], atol=0.15)
    assert area(kept) == pytest.approx(np.pi * (0.93 + 0.25), rel=0.15)


def test_a_slab_counts_only_underneath():
    mesh = join([CUBE, box([3, 3, 0.02], bottom=-0.02)])
    y_up = Mesh(mesh.vertices[:, [1, 2, 0]], mesh.faces)
    assert find_debris(y_up, np.array([0.0, 1.0, 0.0])).faces.tolist() == [False] * 12 + [True] * 12
    assert not find_debris(y_up, np.array([0.0, -1.0, 0.0])).faces.any()
    assert not find_debris(y_up, UP).faces.any()


def test_real_generated_meshes_have_none_until_it_is_planted(real_data):
    paths = [path for path in (real_data / "assets").rglob("*") if path.suffix in MESH_SUFFIXES]
    assert paths
    for path in paths:
        mesh = load_mesh(path)
        assert [find_debris(mesh, up).note for up in np.eye(3)] == [""] * 3
        mesh = mesh.transformed(upright_from([0, 1, 0]))
        low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        size = (high - low).max()
        slab = box(size * np.array([2, 2, 0.01]), *(low + high)[:2] / 2, low[2] - 0.01 * size)
        flagged = find_debris(join([mesh, slab]), UP).faces
        assert flagged.tolist() == [False] * len(mesh.faces) + [True] * 12


def test_a_vertex_that_no_face_uses_hides_no_slab():
    """A square sheet with a spike, all one piece. The stray vertex would widen its box."""
    ring = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
    vertices = [*ring, *ring * 0.1, [0, 0, 0.6]]
    sides = [(at, (at + 1) % 4) for at in range(4)]
    faces = [one for a, b in sides for one in ((a, b, 4 + b), (a, 4 + b, 4 + a), (4 + a, 4 + b, 8))]
    for points in (vertices, [*vertices, [50, 50, 0]]):
        found = find_debris(Mesh(np.array(points), np.array(faces)), np.array([0.0, 0, 1]))
        assert found.note == "Its box is stretched by a floor slab."
