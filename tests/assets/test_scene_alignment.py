"""Aligning and matching scenes whose pose and parts are planted."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.frozen_shapes import frames_of, freeze
from support.method_scenes import Thing, Written, merged, split, thing
from support.planted import INTRINSICS, SHAPE
from support.tiny_study import looking_at

from objecttwin.assets.scenes.clouds import gaps
from objecttwin.assets.scenes.interface import Part, Stated, Unaligned
from objecttwin.assets.scenes.solving import solve
from objecttwin.assets.scenes.splitting import MOST_GROUPS, pieces_of
from objecttwin.demo import furniture
from objecttwin.demo.furniture import Size
from objecttwin.demo.imaging import Shot, scan
from objecttwin.demo.shapes import Box, solid
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, unit, yaw
from objecttwin.render import open_renderer


def piece(kind, size, at, yaw_rad=0.0):
    shape = kind.build(Size(*size), np.random.default_rng(0))
    return shape.transformed(affine(translation=at) @ yaw(yaw_rad))


def slab(x, y, z):
    return solid([Box(x, y, z, (0, 0, 0))])


SHAPES = {
    "desk": piece(furniture.DESK, (0.7, 0.35, 0.75), (0, 0.8, 0)),
    "vase": piece(furniture.VASE, (0.12, 0.12, 0.4), (0.3, 0.8, 0.75)),
    "chair": piece(furniture.CHAIR, (0.22, 0.24, 0.9), (-0.25, 0.35, 0), np.pi),  # tucked in
    "sofa": piece(furniture.ARMCHAIR, (0.45, 0.4, 0.85), (1.2, -0.7, 0), 4),
}
THINGS = {name: thing(shape.subdivided(0.15).mesh(), name) for name, shape in SHAPES.items()}
FLOOR = thing(slab((-2.5, 2.5), (-2, 2), (-0.1, 0)).mesh(), "background")


def captured(shapes):
    """The instances, with scans that lack what six cameras at standing height do not see."""
    room = join([FLOOR.mesh, *(shape.mesh() for shape in shapes.values())])
    eyes = [(3.4 * np.cos(at), 3.4 * np.sin(at), 1.7) for at in np.linspace(2.5, 7, 6)]
    poses = [looking_at(eye, (0, 0, 0.4)) for eye in eyes]
    cameras = [Camera(INTRINSICS, pose, *SHAPE) for pose in poses]
    depths_m = open_renderer(room).depth(cameras)
    shots = [Shot(one, None, z, None) for one, z in zip(cameras, depths_m, strict=True)]
    frames = frames_of(depths_m, poses, intrinsics=INTRINSICS, shape=SHAPE)
    return [
        replace(freeze(scan(shape, shots, 0.06), frames).instance, id=name)
        for name, shape in shapes.items()
    ]


@pytest.fixture(scope="module")
def room():
    return captured(SHAPES)


def written(things, scene_from_world=None):
    return Written(list(things), np.random.default_rng(1), scene_from_world)


def assert_right(scene, solution, within_m=0.002):
    assert scene.mistakes(solution) == []
    assert scene.error_m(solution) < within_m
    assert solution.doubt is None


def moved(one, shift_m):
    return Thing(one.mesh.transformed(affine(translation=shift_m)), one.truth)


def test_a_scene_in_any_frame_is_aligned_whatever_the_order_and_names_of_its_parts(room):
    beside = thing(piece(furniture.STOOL, (0.2, 0.2, 0.5), (0.93, 0.8, 0)).mesh(), "extra")
    scene = written([THINGS["desk"], THINGS["chair"], THINGS["sofa"], beside, FLOOR])
    solution = solve(scene.parts, room, Stated())
    assert_right(scene, solution)
    assert solution.estimated == "pose_and_scale"
    assert max(one.distance_m for one in solution.matches if one.instance) < 0.005
    renamed = [Part(f"{9 - at}", part.mesh) for at, part in enumerate(scene.parts)][::-1]
    again = solve(renamed, room[::-1], Stated())
    assert (again.world_from_scene == solution.world_from_scene).all()


def test_split_and_merged_parts_are_matched_whichever_way_they_are_wound(room):
    things = [merged([THINGS[one] for one in ("desk", "vase", "chair")])]
    things += split(THINGS["sofa"], 5, np.random.default_rng(0))
    scene = written(
        Thing(Mesh(one.mesh.vertices, one.mesh.faces[:, ::-1]), one.truth) for one in things
    )
    assert_right(scene, solve(scene.parts, room, Stated()))


def test_a_room_in_one_mesh_falls_into_its_shell_and_the_groups_that_touch(room):
    shell = thing(slab((-2.5, 2.5), (-2, 2), (0, 2.6)).mesh(), "background")
    whole = merged([shell, THINGS["desk"], THINGS["vase"], THINGS["sofa"]])
    groups = pieces_of(whole.mesh)
    assert [{*whole.truth[one]} for one in groups] == [{"background"}, {"desk", "vase"}, {"sofa"}]
    assert sorted(np.concatenate(groups)) == list(range(len(whole.truth)))
    scene = written([whole])
    assert_right(scene, solve(scene.parts, room, Stated()))


def test_a_floor_that_is_welded_to_the_objects_is_cut_from_them():
    legs = [Box((x, x + 0.4), (y, y + 0.4), (0, 0.6), (0, 0, 0)) for x, y in ((-1, 0), (1, 1))]
    mesh = solid([Box((-2, 2), (-2, 2), (-0.05, 0), (0, 0, 0)), *legs]).mesh()
    tops = [mesh.select(faces).vertices[:, 2].max() for faces in pieces_of(mesh)]
    assert tops == [0, 0.6, 0.6]


def test_a_lone_objects_sides_are_no_walls():
    true, alike = (
        piece(furniture.WARDROBE, size, at)
        for size, at in (((0.55, 0.3, 1.9), (0, 0, 0)), ((0.7, 0.24, 1.9), (0.05, 0, 0)))
    )
    instances = captured({"wardrobe": true})
    for mesh in (true.mesh(), alike.mesh()):
        parts = [Part(f"{at}", mesh.select(faces)) for at, faces in enumerate(pieces_of(mesh))]
        solution = solve(parts, instances, Stated(np.eye(4), True))
        assert [(one.instance, one.faces) for one in solution.matches] == [("wardrobe", None)]


def test_specks_make_no_parts():
    random = np.random.default_rng(0)
    corners = random.uniform(-2, 2, (3 * MOST_GROUPS, 1, 3)) + random.normal(
        0, 0.004, (3 * MOST_GROUPS, 3, 3)
    )
    specks = Mesh(corners.reshape(-1, 3), np.arange(9 * MOST_GROUPS).reshape(-1, 3))
    assert len(pieces_of(join([THINGS["desk"].mesh, THINGS["sofa"].mesh, specks]))) == 2
    assert len(pieces_of(specks)) <= MOST_GROUPS


def test_a_rug_is_an_instance_and_a_floor_is_no_rug():
    rug = slab((-1.2, 1.2), (-1.3, 0.9), (0, 0.02))
    instances = captured({"rug": rug, "chair": SHAPES["chair"], "sofa": SHAPES["sofa"]})
    for flat in (thing(rug.mesh(), "rug"), FLOOR):
        scene = written([flat, THINGS["chair"], THINGS["sofa"]])
        assert_right(scene, solve(scene.parts, instances, Stated()))


def test_lookalikes_of_other_heights_leave_the_scene_level(room):
    things = [
        thing(piece(furniture.DESK, (0.8, 0.3, 0.62), (0.1, 0.8, 0)).mesh(), "desk"),
        thing(piece(furniture.CHAIR, (0.25, 0.2, 0.8), (-0.25, 0.25, 0), np.pi).mesh(), "chair"),
        thing(piece(furniture.ARMCHAIR, (0.38, 0.4, 1.1), (1.2, -0.6, 0), 4).mesh(), "sofa"),
    ]
    scene = written(things)
    solution = solve(scene.parts, room, Stated())
    assert_right(scene, solution, within_m=0.2)
    error = solution.world_from_scene @ np.linalg.inv(scene.world_from_scene)
    assert unit(error[:3, 2])[2] > np.cos(np.radians(1))


def test_only_the_scale_is_estimated_in_a_stated_frame(room):
    camera_from_world = room[0].source_view.camera.camera_from_world
    scene = written([THINGS["vase"], THINGS["sofa"]], affine(np.eye(3) / 7) @ camera_from_world)
    world_from_camera = np.linalg.inv(camera_from_world)
    solution = solve(scene.parts, room, Stated(world_from_camera))
    assert_right(scene, solution)
    assert solution.estimated == "scale"
    growth = camera_from_world @ solution.world_from_scene
    np.testing.assert_allclose(growth, affine(np.eye(3) * growth[0, 0]), atol=1e-9)


def test_a_stated_up_is_kept(room):
    scene = written([THINGS["desk"], THINGS["sofa"]])
    up = unit(np.linalg.inv(scene.world_from_scene)[:3, :3] @ (0.02, 0, 1))
    solution = solve(scene.parts, room, Stated(up=up))
    np.testing.assert_allclose(unit(solution.world_from_scene[:3, :3] @ up), (0, 0, 1), atol=1e-9)
    assert scene.mistakes(solution) == []


def test_a_stated_pose_is_kept_and_the_distance_is_the_layouts(room):
    copy = thing(moved(THINGS["sofa"], (0.03, 0, 0)).mesh, "extra")
    scene = written([moved(THINGS["desk"], (0, 0, 0.02)), THINGS["sofa"], copy])
    solution = solve(scene.parts, room, Stated(scene.world_from_scene, True))
    assert_right(scene, solution, within_m=1e-9)
    assert solution.estimated == "nothing"
    distances_m = {one.instance: one.distance_m for one in solution.matches}
    # Only the desk's level faces leave its scan, each by 2 cm.
    areas = np.abs(room[0].scan.area_normals()).sum(axis=0)
    assert distances_m["desk"] == pytest.approx(0.02 * areas[2] / areas.sum(), abs=0.005)
    assert distances_m["sofa"] < 0.003


def test_a_wrong_frame_is_doubted(room):
    scene = written(THINGS.values(), yaw(np.pi / 2))
    solution = solve(scene.parts, room, Stated(np.eye(4), True))
    assert (solution.world_from_scene == np.eye(4)).all()
    assert "the stated frame seems wrong: turned by 90 degrees" in solution.doubt


def test_a_mirrored_scene_is_told_and_never_reflected(room):
    scene = written(THINGS.values(), affine(np.diag([-1, 1, 1])))
    try:
        solution = solve(scene.parts, room, Stated(up=np.array([0, 0, 1.0])))
    except Unaligned as error:
        note = str(error)
    else:
        note = solution.doubt
        assert np.linalg.det(solution.world_from_scene) > 0
    assert "seems mirrored" in note


def test_a_symmetric_room_is_doubted_until_a_match_is_given():
    chairs = {
        name: SHAPES["chair"].transformed(yaw(turn) @ affine(translation=(0, -1.2, 0)))
        for name, turn in (("a", 0), ("b", np.pi))
    }
    instances, up = captured(chairs), np.array([0, 0, 1.0])
    scene = written((thing(one.mesh(), name) for name, one in chairs.items()), yaw(1))
    assert "fits about as well: turned by 180" in solve(scene.parts, instances, Stated(up=up)).doubt
    for told in "ab":
        solution = solve(scene.parts, instances, Stated(up=up, overrides={"part_0": [told]}))
        assert solution.doubt is None
        assert [one.instance for one in solution.matches] == [told, *{"a", "b"} - {told}]
        assert (scene.error_m(solution) < 0.002) == (scene.things["part_0"].truth[0] == told)
    # The frame that a method saw settles it too.
    for shown in "ab":
        solution = solve(scene.parts[:1], instances, Stated(up=up, shown=[shown]))
        assert [one.instance for one in solution.matches] == [shown]


def test_overrides_have_the_last_word(room):
    parts = [
        Part("both", merged([THINGS["desk"], THINGS["vase"]]).mesh),
        Part("far", moved(THINGS["chair"], (-2, 0, 0)).mesh),
        Part("sofa", THINGS["sofa"].mesh),
        Part("empty", Mesh(np.zeros((3, 3)), np.array([[0, 1, 2]]))),
    ]
    overrides = {"both": ["vase", "desk"], "far": ["chair"], "sofa": "background"}
    matches = solve(parts, room, Stated(np.eye(4), True, None, overrides)).matches
    found = [(one.part, one.instance or one.fate) for one in matches]
    assert found == [
        ("both", "desk"),
        ("both", "vase"),
        ("far", "chair"),
        ("sofa", "background"),
        ("empty", "extra"),
    ]
    assert list(matches[0].faces) == list(range(len(THINGS["desk"].truth)))
    assert matches[2].distance_m > 1.5


def test_another_rooms_scene_is_refused(room):
    spots = (0, 0, 0), (3, 0, 0), (0, 2, 0), (4, 3, 0)
    lamps = [piece(furniture.FLOOR_LAMP, (0.2, 0.2, 1.6), at).mesh() for at in spots]
    parts = [Part(f"{at}", mesh) for at, mesh in enumerate(lamps)]
    with pytest.raises(Unaligned, match=r"no pose lays .* another room's"):
        solve(parts, room, Stated(up=np.array([0, 0, 1.0])))


def test_partners_are_the_nearest_points():
    random = np.random.default_rng(0)
    ours, theirs = (
        np.hstack([random.normal(size=(n, 3)), unit(random.normal(size=(n, 3)))])
        for n in (200, 999)
    )
    distances, _ = KDTree(theirs[:, :3]).query(ours[:, :3])
    np.testing.assert_allclose(gaps(ours, theirs).whole2, distances**2, rtol=1e-3)
