"""Instances from predictions and from boxes, the scan's export, and fusion."""

import sys

import numpy as np
import pytest
import trimesh
from support import layouts_room as room
from support.layouts import (
    CUBE,
    CUBE_QUADS,
    CUBE_TRIANGLES,
    Y_UP_FROM_Z_UP,
    as_domain,
    drawn_boxes,
    open_only,
    put_boxes,
)
from support.layouts_files import glb, lines, obj, ply, put, put_array

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.instances.boxes import boxed_instances
from objecttwin.captures.instances.predictions import predicted_instances
from objecttwin.captures.scan_export import write_scan_glb
from objecttwin.geometry.mesh import Mesh

UP = np.array([0, 0, 1.0])
WHOLE = Mesh(room.surface().vertices, room.surface().triangles)
# A strip of triangles, on which a mask is a range of vertices.
STRIP = Mesh([[i, i % 2, 0] for i in range(100)], [[i, i + 1, i + 2] for i in range(98)])


def predicted(path, **settings):
    domain = as_domain({"format": "scannet", "root": ".", "min_vertices": 5} | settings)
    instances = predicted_instances(path, STRIP, domain)
    return {i.id: (i.label, len(i.mesh.faces)) for i in instances}


def span(start, stop):
    return (start <= np.arange(100)) & (np.arange(100) < stop)


def test_the_higher_score_takes_shared_vertices(tmp_path):
    masks = {"a": (10, 50), "repeat": (10, 65), "b": (40, 80), "sliver": (70, 83), "weak": (85, 99)}
    for name, ends in masks.items():
        put(tmp_path / f"{name}.txt", lines(span(*ends)[:, None], "%d"))
    scores = zip(masks, (0.9, 0.8, 0.7, 0.6, 0.4), strict=True)
    index = put(tmp_path / "s.txt", "".join(f"{name}.txt 5 {score}\r\n" for name, score in scores))
    # A run of n vertices holds two or more corners of n triangles.
    assert predicted(index) == {"a": ("class_5", 40), "b": ("class_5", 30)}
    assert predicted(index, min_score=0.1, class_names={5: "chair"})["weak"] == ("chair", 14)


@pytest.mark.parametrize("axis", [0, 1])
def test_with_no_scores_the_smaller_mask_takes_them(tmp_path, axis):
    path = put_array(tmp_path / "s.npy", np.stack([span(10, 90), span(30, 50)], axis))
    assert predicted(path) == {"0": ("0", 60), "1": ("1", 20)}


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.ones((99, 3)), r"needs numbers of shape \(100, masks\)"),
        (np.full((100, 3), 0.3), "Threshold it"),
        (np.zeros((100, 3)), "no mask passes"),
        (np.array([{"a": 1}]), "plain numbers"),
    ],
)
def test_arrays_that_are_not_this_meshs_masks(tmp_path, array, reason):
    with pytest.raises(InputError, match=rf"s\.npy.*{reason}"):
        predicted(put_array(tmp_path / "s.npy", array))


def test_an_index_cannot_lead_outside_its_folder(tmp_path):
    outside = put(tmp_path / "masks_elsewhere" / "m.txt", "1\n" * 100)
    inside = put(tmp_path / "masks" / "short.txt", "1\n" * 99)
    inside.with_name("link.txt").symlink_to(outside)
    for name in (outside, "../masks_elsewhere/m.txt", "..\\masks_elsewhere\\m.txt", "link.txt"):
        with pytest.raises(InputError, match=r"line 1: .* is outside this folder"):
            predicted(put(inside.with_name("s.txt"), f"{name} 1 1\n"))
    with pytest.raises(InputError, match="99 lines for 100 vertices"):
        predicted(put(inside.with_name("s.txt"), "short.txt 1 1\n"))


def test_a_scene_needs_its_own_file_and_masks_a_ply(written, tmp_path):
    other = put(tmp_path / "other.glb", "")
    for place in (tmp_path, other):
        with pytest.raises(InputError, match=r"no study\.glb or .*`boxes`"):
            open_only(written("polycam"), boxes=place)
    put_array(tmp_path / "study.npy", np.ones((5, 5)))
    with pytest.raises(InputError, match="Set `mesh`"):
        open_only(written("polycam"), boxes=None, predictions=tmp_path)


def box(low, high):
    matrix = np.diag([*np.subtract(high, low), 1.0])
    matrix[:3, 3] = np.add(low, high) / 2
    return Y_UP_FROM_Z_UP @ matrix


def cut_out(path, boxes, scan=WHOLE, up=UP):
    return boxed_instances(put_boxes(path, boxes), scan, up, 0.015)


def test_a_sloping_noisy_floor_is_cut_away_and_a_low_shelf_is_not(tmp_path):
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1.5, 1.5, 61)] * 2))
    floor = np.stack([x, y, 0.03 * x + np.random.default_rng(0).uniform(-0.005, 0.005, len(x))], 1)
    first = np.arange(61 * 61).reshape(61, 61)[:-1, :-1].reshape(-1, 1)
    cells = (first + np.array([0, 1, 62, 0, 62, 61])).reshape(-1, 3)
    shelf = CUBE * (1.9, 1.9, 0.02) + (0, 0, 0.1)
    scan = Mesh(np.vstack([floor, shelf]), np.vstack([cells, CUBE_TRIANGLES + len(floor)]))
    (instance,) = cut_out(tmp_path / "b.obj", [("shelf", box((-1, -1, -0.1), (1, 1, 1)))], scan)
    assert np.array_equal(instance.mesh.vertices, shelf)


def test_a_box_that_floats_loses_nothing(tmp_path):
    back = box((-0.8, -0.7, 0.3), (-0.1, 0.1, 0.9))
    (instance,) = cut_out(tmp_path / "b.glb", [("seat", back)])
    chair = room.surface("chair")
    above = chair.vertices[chair.triangles][:, :, 2].mean(axis=1) >= 0.3
    assert len(instance.mesh.faces) == above.sum()


@pytest.mark.parametrize(
    ("boxes", "reason"),
    [
        ([("air", box((0, 0, 3), (1, 1, 4)))], "air holds nothing"),
        ([("rug", box((-1.9, -1.9, -0.05), (-1, -1, 1)))], "rug holds nothing"),
        ([("sheet", box((0, 0, 0), (1, 1, 0)))], "sheet is no box"),
        ([drawn_boxes()[0]] * 2, "two boxes are named bench"),
    ],
)
def test_bad_boxes_are_named(tmp_path, boxes, reason):
    with pytest.raises(InputError, match=reason):
        cut_out(tmp_path / "b.glb", boxes)


def test_two_cubes_in_one_object_are_no_box(tmp_path):
    pair = "pair", np.vstack([CUBE, CUBE + 2]), np.vstack([CUBE_QUADS, CUBE_QUADS + 8])
    with pytest.raises(InputError, match="pair is no box"):
        boxed_instances(put(tmp_path / "b.obj", obj([pair])), WHOLE, UP, 0.015)


def test_boxes_drawn_on_the_export_find_the_objects(written, tmp_path):
    mapping = written("frames_labelled") | {"instance_property": None, "class_property": None}
    domain = as_domain(mapping)
    (scene,) = captures.list_scenes(domain)
    write_scan_glb(domain, scene, tmp_path / "new" / "scan.glb")
    exported = trimesh.load(tmp_path / "new" / "scan.glb", process=False)
    assert exported.graph.nodes_geometry == ["scan"]
    (scan,) = exported.geometry.values()
    expected = room.moved(Y_UP_FROM_Z_UP, WHOLE.vertices)
    np.testing.assert_allclose(scan.vertices, expected, atol=1e-6)
    bench = scan.visual.vertex_colors[room.surface().vertex_ids == room.LABELS.index("bench"), :3]
    assert np.median(bench, axis=0).tolist() == [147, 5, 5]  # sRGB (200, 40, 40), made linear

    def reopened(scan_pose):
        nodes = [(name, CUBE, CUBE_TRIANGLES, at) for name, at in drawn_boxes()]
        put(
            tmp_path / f"{scene}.glb", glb([("scan", scan.vertices, scan.faces, scan_pose), *nodes])
        )
        return open_only(mapping, boxes=tmp_path).read_scan().instances

    sizes = {instance.label: len(instance.mesh.faces) for instance in reopened(np.eye(4))}
    assert sizes == {label: len(room.surface(label).triangles) for label in room.OBJECTS}
    with pytest.raises(InputError, match="from where it was exported"):
        reopened(np.linalg.inv(Y_UP_FROM_Z_UP))


@pytest.fixture
def meshless(written, tmp_path):
    put_boxes(tmp_path / "room [1] é.glb", drawn_boxes())
    return written("frames") | {"objects": None, "boxes": tmp_path}


def signed_distance_m(label, points):
    distances = []
    for block in room.THINGS[label]:
        local = room.moved(np.linalg.inv(block.world_from_block), points)
        half = np.divide(block.size, 2)
        distances.append((np.abs(local - (0, 0, half[2])) - half).max(axis=1))
    return np.min(distances, axis=0)


def test_fusion_gives_the_objects_and_the_same_bytes_twice(meshless):
    pytest.importorskip("open3d", exc_type=ImportError)
    first, second = (open_only(meshless).read_scan() for _ in range(2))
    assert np.array_equal(first.scene_mesh.vertices, second.scene_mesh.vertices)
    assert np.array_equal(first.scene_mesh.faces, second.scene_mesh.faces)
    assert sorted(instance.label for instance in first.instances) == sorted(room.OBJECTS)
    for instance in first.instances:
        assert np.median(np.abs(signed_distance_m(instance.label, instance.mesh.vertices))) < 0.005
    # Half a pixel's error in the cameras would move the floor by about 10 mm.
    x, y, z = first.scene_mesh.vertices.T
    assert abs(np.median(z[(abs(z) < 0.05) & (np.hypot(x, y) < 1.2)])) < 0.002


def test_fusion_is_bounded(meshless, monkeypatch):
    pytest.importorskip("open3d", exc_type=ImportError)
    capture = open_only(meshless, fusion={"max_frames": 3, "max_depth_m": 0.2})
    assert sum(source.path.parent.name == "depth" for source in capture.sources) == 3
    with pytest.raises(InputError, match=r"no surface lies within 0\.2 m"):
        capture.read_scan()
    monkeypatch.setattr("objecttwin.captures.deriving.fusion.MAX_FUSED_VOXELS", 1000)
    with pytest.raises(InputError, match=r"fusion: \{voxel_m: 0\.04\}"):
        open_only(meshless).read_scan()


def test_a_missing_open3d_is_one_line(meshless, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match=r'^.*pip install "\.\[open3d\]"$'):
        open_only(meshless).read_scan()


@pytest.mark.parametrize("name", ["bop", "scannet_sens", "replica_vmap", "polycam"])
def test_objects_take_the_place_of_any_formats_labels(written, tmp_path, name):
    mapping = written(name) | {"boxes": None, "mesh_units_per_m": 1, "up": "z"}
    domain = as_domain(mapping, objects=f"{tmp_path}/{{scene}}/*.ply")
    (scene,), piece = captures.list_scenes(domain), room.surface("chair")
    path = put(tmp_path / scene / "stool_2.ply", ply(piece.vertices, piece.triangles))
    capture = captures.open_capture(domain, scene)
    (instance,) = capture.read_scan().instances
    assert (instance.id, instance.label) == ("stool_2", "stool")
    np.testing.assert_allclose(instance.mesh.vertices, piece.vertices, atol=1e-6)
    assert path in {one.path for one in capture.sources} & {*captures.watched_paths(domain, scene)}
