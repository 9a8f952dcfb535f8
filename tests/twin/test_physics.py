"""Bodies, rooms and their files, from planted meshes."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.simulators import READERS, bullet_scene
from support.tiny_study import block, chair

from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, transform_points
from objecttwin.meshes import load_appearance
from objecttwin.meshes.appearance import Appearance, Material
from objecttwin.protocol.room.model import Holder, Panel, Room
from objecttwin.twin.physics import pieces, urdf
from objecttwin.twin.physics.bodies import BodyMaker
from objecttwin.twin.physics.carving import carved
from objecttwin.twin.physics.hulls import hull_of, outside_by
from objecttwin.twin.physics.model import Scene
from objecttwin.twin.physics.obj_files import write_part
from objecttwin.twin.physics.slabs import slabs_of
from objecttwin.twin.physics.statics import statics_of
from objecttwin.twin.physics.visuals import parts_of

pytest.importorskip("vhacdx")
UP = np.array([0.0, 0, 1])
FLOOR = Panel(np.array([(-2.0, -2, 0), (2, -2, 0), (2, 2, 0), (-2, 2, 0)]), UP)


def mesh(shape):
    return Mesh(shape.vertices, shape.faces)


def box(size, centre=(0, 0, 0)):
    return mesh(block(size, centre))


def body(name, surface, placement=None, is_fixed=False, label=None, densities=()):
    surface = surface if isinstance(surface, Appearance) else Appearance(surface)
    placement = np.eye(4) if placement is None else placement
    return BodyMaker(dict(densities), 60).body(name, label, surface, placement, is_fixed)


def scene_of(bodies, rest=None, scans=(), holders=()):
    scans = {one.instance: box((0.1, 0.1, 0.1), one.origin_m) for one in bodies} | dict(scans)
    holders = dict.fromkeys(scans, Holder("floor")) | dict(holders)
    room = Room(UP, FLOOR, [], rest or box((0.2, 0.2, 0.2), (-1.8, 1.8, 0.1)), scans, holders)
    return Scene("a <scene>", bodies, statics_of(room, [one.instance for one in bodies], 0.05))


def painted():
    """A box with a JPEG on some faces, a plain colour on one, and vertex colours on the others."""
    random, shape = np.random.default_rng(0), box((0.2, 0.3, 0.4))
    Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(jpeg := io.BytesIO(), "JPEG")
    return Appearance(
        shape,
        random.random((8, 4), np.float32),
        random.random((12, 3, 2), np.float32),
        np.array([0] * 5 + [1] + [-1] * 6, np.int32),
        (Material(texture=jpeg.getvalue()), Material((1, 0, 0, 1), b"no image")),
    )


ODD = ['1 "a" <b>&/\\c', "椅子", "机", "a b", "a_b", "A_B", "room"]
SHEARED = affine([[-1, 0.3, 0], [0, 1, 0.2], [0.4, 0, 2]], (500_000, 4_000_000, 3))
TRIANGLE = Mesh(np.eye(3), np.array([[0, 1, 2]]))


@pytest.fixture(scope="module")
def awkward():
    plain = [box((0.1, 0.2, 0.3), (at, 0, 1)) for at in range(4)]
    shapes = [TRIANGLE, box((1e-5,) * 3), *plain]
    given = [body(ODD[0], painted(), SHEARED, label=ODD[0], densities={None: 100})]
    given += [
        body(name, shape, label=name, is_fixed=name == "room")
        for name, shape in zip(ODD[1:], shapes, strict=True)
    ]
    return scene_of(given)


@pytest.mark.parametrize("format", READERS)
def test_awkward_meshes_and_names_load_as_they_were_given(awkward, tmp_path, format):
    suffix, read = READERS[format]
    pytest.importorskip({"mjcf": "mujoco", "usd": "pxr", "urdf": "pybullet"}[format])
    path = tmp_path / "é [1] @x" / f"場面 'a' & @b@{suffix}"
    pytest.importorskip(f"objecttwin.twin.physics.{format}").write(path, awkward)
    found = read(path)
    assert [(name, one.label, one.is_fixed) for name, one in found.items()] == [
        (name, name, name == "room") for name in ODD
    ]
    exact = block((0.2, 0.3, 0.4), (0, 0, 0)).apply_transform(affine(SHEARED[:3, :3]))
    first, corners_m = found[ODD[0]], exact.vertices + SHEARED[:3, 3]
    assert first.mass_kg == pytest.approx(100 * exact.volume, rel=1e-3)
    assert first.centre_m == pytest.approx(SHEARED[:3, 3], abs=1e-3, rel=0)
    assert first.inertia == pytest.approx(100 * exact.moment_inertia, abs=1e-3)
    for points_m in (first.drawn_m, np.vstack(first.pieces_m)):
        apart_m = np.linalg.norm(points_m[:, None] - corners_m, axis=2)
        assert apart_m.min(axis=0).max() < 1e-4


def test_a_control_character_and_mujocos_own_name_are_spelt_otherwise(tmp_path):
    mjcf = pytest.importorskip("objecttwin.twin.physics.mjcf", exc_type=ImportError)
    bodies = [body(name, box((1, 1, 1))) for name in ("world", "bell\a")]
    mjcf.write(tmp_path / "a.xml", scene_of(bodies))
    assert [*READERS["mjcf"][1](tmp_path / "a.xml")] == ["world_", "bell\\x07"]


def test_each_part_shows_the_colours_that_it_had(tmp_path):
    surface = painted()
    baked, textured, plain = parts_of(surface)
    for number, part in enumerate((baked, textured)):
        write_part(tmp_path / f"{number}.obj", part)
    baked, textured = (load_appearance(tmp_path / f"{number}.obj") for number in range(2))
    assert textured.corner_uvs == pytest.approx(surface.corner_uvs[:5], abs=1e-6)
    pixels = [
        np.asarray(Image.open(io.BytesIO(one.materials[0].texture)))
        for one in (baked, textured, surface)
    ]
    assert np.array_equal(pixels[1], pixels[2])
    u, v = (baked.corner_uvs * len(pixels[0])).astype(int).transpose(2, 0, 1)
    expected = surface.vertex_colours[surface.mesh.faces[6:], :3]
    assert (pixels[0][v, u] / 255) ** 2.2 == pytest.approx(expected, abs=0.015)
    assert not np.asarray(Image.open(io.BytesIO(plain.png)))[..., 1:].any()  # it is red


def test_with_no_density_a_wardrobe_is_hollow_and_a_board_is_solid():
    wardrobe, board = box((1, 0.6, 2)), box((1, 0.5, 0.02))
    assert body("a", wardrobe).mass_kg == pytest.approx(7.6 * 0.015 * 600)
    assert body("a", board).mass_kg == pytest.approx(0.01 * 600)
    densities = {"wardrobe": 50, None: 10}
    assert body("a", wardrobe, label="wardrobe", densities=densities).mass_kg == pytest.approx(60)
    assert body("a", wardrobe, label="other", densities=densities).mass_kg == pytest.approx(12)


def test_pieces_leave_a_seat_free_and_are_found_only_once(monkeypatch, tmp_path):
    monkeypatch.setenv("OBJECTTWIN_CACHE", str(tmp_path))
    shape = mesh(chair())

    def holds(found, point):
        return any(outside_by(hull_of(one, 0), np.array([point])) < 0 for one in found.corners)

    hull = pieces.pieces_of(shape, 0)
    assert hull.fallback == "it was not decomposed within 0 s" and holds(hull, (0, 0, 0.45))
    found = pieces.pieces_of(shape, 60)
    assert not found.fallback and not holds(found, (0, 0, 0.45))
    assert holds(found, (0.01, 0.01, 0.21)) and holds(found, (0.01, 0.15, 0.8))
    assert np.ptp(np.vstack(found.corners), axis=0) == pytest.approx(chair().extents, abs=0.01)
    again = pieces.pieces_of(shape, 0)
    assert not again.fallback and np.array_equal(*map(np.vstack, (again.corners, found.corners)))
    (cached,) = tmp_path.glob("pieces/*")
    cached.write_bytes(cached.read_bytes()[:100])
    assert pieces.pieces_of(shape, 0).fallback


def test_carving_a_hull_frees_the_corner_between_a_board_and_its_side():
    shape = join([box((1, 0.4, 0.04), (0.5, 0, 0.02)), box((0.04, 0.4, 0.6), (0.02, 0, 0.34))])
    found = [hull_of(one, 1e-4) for one in carved([shape.vertices], shape)]

    def are_held(low, high):
        points = np.random.default_rng(0).uniform(low, high, (2000, 3))
        return np.any([outside_by(one, points) < 0 for one in found], axis=0)

    assert not are_held((0.055, -0.2, 0.055), (1, 0.2, 0.6)).any()
    assert are_held((0, -0.2, 0), (1, 0.2, 0.04)).mean() > 0.97


def test_a_piece_has_at_most_64_corners_and_faces_outward():
    piece = hull_of(trimesh.creation.icosphere(3).vertices, 1e-3)
    assert len(piece.vertices) <= 64
    assert trimesh.Trimesh(piece.vertices, piece.faces).volume > 0.85 * 4 / 3 * np.pi


def counter():
    """A rough top at 0.9 m with a sink's hole in it, and one side. It is open underneath."""
    top = block((1.6, 0.8, 0.04), (0, 0, 0.88)).subdivide_to_size(0.05)
    top.vertices[:, 2] += 0.002 * np.sin(90 * top.vertices[:, 0] + 70 * top.vertices[:, 1])
    in_sink = (np.abs(top.triangles_center[:, :2] - (0.4, 0)) < 0.2).all(axis=1)
    return join([mesh(top).select(~in_sink), box((0.02, 0.8, 0.86), (-0.79, 0, 0.43))])


def test_slabs_cover_a_scan_and_leave_its_free_space_free():
    turn = trimesh.transformations.rotation_matrix(0.5, UP)
    slabs = slabs_of(counter().transformed(turn), 0.05)

    def are_covered(low, high):
        points = transform_points(turn, np.random.default_rng(0).uniform(low, high, (500, 3)))
        within = [(abs((points - at) @ axes) <= half).all(axis=1) for at, axes, half in slabs]
        return np.any(within, axis=0)

    assert are_covered((-0.78, -0.38, 0.893), (0.15, 0.38, 0.895)).mean() > 0.9
    assert not are_covered((-0.7, -0.4, 0), (0.8, 0.4, 0.82)).any()  # underneath
    assert not are_covered((0.27, -0.13, 0.8), (0.53, 0.13, 1)).any()  # the sink
    assert not are_covered((-0.8, -0.4, 0.91), (0.8, 0.4, 1)).any()  # above


@pytest.fixture(scope="module")
def planted():
    leaning = affine([[1, 0, 0.3], [0, 1, 0], [0, 0, 1]], (1.2, -1, 0))
    table = box((0.6, 0.6, 0.03), (0, 1.3, 0.685))
    bodies = [
        body("mug", box((0.08, 0.08, 0.1), (-0.3, 0, 0.951))),
        body("bin", box((0.3, 0.3, 0.8), (0, 0, 0.4))),  # under the counter
        body("vase", box((0.1, 0.1, 0.3), (0, 1.3, 0.85))),  # on a table that has no asset
        body("picture", box((0.5, 0.03, 0.4), (-1, -1, 1.5)), is_fixed=True),
        body("floating", box((0.3, 0.3, 0.3), (0, -1, 0.45))),
        body("leaning", box((0.1, 0.3, 1), (0, 0, 0.5)), leaning),
    ]
    # A book with no asset, which the bin's asset is too tall for.
    scans = {"table": table, "book": box((0.2, 0.2, 0.1), (0.2, 0, 0.76))}
    holders = {"vase": Holder("instance", "table"), "book": Holder("instance", "bin")}
    return scene_of(bodies, counter(), scans, holders)


def test_the_room_holds_things_up_and_only_what_floats_or_leans_moves(planted):
    settling = pytest.importorskip("objecttwin.twin.physics.settling", exc_type=ImportError)
    motions = settling.settle(planted)
    assert {name: motion.stayed for name, motion in motions.items()} == {
        **dict.fromkeys(["mug", "bin", "vase"], True),
        **dict.fromkeys(["floating", "leaning"], False),
    }
    assert motions["floating"].moved_m == pytest.approx(0.3, abs=0.03)
    assert motions["leaning"].turned_deg > 60


def test_pybullet_moves_the_same_objects(planted, tmp_path):
    urdf.write(tmp_path / "a.json", planted)
    client, models = bullet_scene(tmp_path / "a.json")

    def places_m():
        return np.array([client.getBasePositionAndOrientation(m["number"])[0] for m in models])

    start_m = places_m()
    for _ in range(240):
        client.stepSimulation()
    moved = np.flatnonzero(np.linalg.norm(places_m() - start_m, axis=1) > 0.02)
    assert [models[at]["instance"] for at in moved] == ["floating", "leaning"]
