"""Boxes from a sheet, and cutting by surface, on a dining set whose true instances are known."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.layouts import Y_UP_FROM_Z_UP, open_only, put_boxes
from support.layouts_files import obj, put

from objecttwin.base.errors import InputError
from objecttwin.demo.shapes import Box, solid
from objecttwin.geometry.mesh import Mesh

HEADER = "scene,instance,x,y,z,size_x,size_y,size_z,yaw_deg,label"
SCENE = "scene0217_01"
Z_UP = np.eye(3)
GREY = (9, 9, 9)


def legs(xs, ys, height):
    return [((x, x + 0.04), (y, y + 0.04), (0, height)) for x in xs for y in ys]


def chair(x, back_y, front_y):
    ys = sorted((back_y, front_y))
    seat = ((x, x + 0.4), (ys[0], ys[1] + 0.04), (0.4, 0.44))
    back = ((x, x + 0.4), (back_y, back_y + 0.04), (0.44, 0.92))
    return [seat, back, *legs((x, x + 0.36), ys, 0.4)]


# One chair's back touches the tabletop, and the table's leg stands 2 cm from the other's seat.
THINGS = {
    "table": [((-0.8, 0.8), (-0.4, 0.4), (0.72, 0.76)), *legs((-0.76, 0.72), (-0.36, 0.32), 0.72)],
    "chair_1": chair(-0.7, -0.56, -0.16),
    "chair_2": chair(0.12, 0.4, 0.04),
    "stool": [((-0.5, -0.2), (0.04, 0.32), (0.4, 0.44)), *legs((-0.5, -0.24), (0.04, 0.28), 0.4)],
    "mug": [((0.28, 0.38), (0.16, 0.26), (0.76, 0.88))],
    "cabinet_1": [((-1.2, -0.6), (1.0, 1.4), (0, 0.6))],
    "cabinet_2": [((-0.6, -0.2), (1.0, 1.4), (0, 0.6))],
    "room": [((-1.5, 1.5), (-1.1, 1.5), (-0.1, 0)), ((-1.5, 1.5), (1.4, 1.5), (0, 1.3))],
}
OBJECTS = list(THINGS)[:-1]


@cache
def dining_set():
    """One connected surface, as fusion gives, and the thing that each triangle is of."""
    blocks = [(name, np.array(block)) for name in THINGS for block in THINGS[name]]
    mesh = solid([Box(*map(tuple, block), GREY) for _, block in blocks]).subdivided(0.1).mesh()
    normals = mesh.area_normals()
    areas = np.linalg.norm(normals, axis=1)
    under = mesh.vertices[mesh.faces].mean(axis=1) - 1e-4 * normals / areas[:, None]
    truth = np.full(len(under), "room", object)
    for name, block in blocks:
        truth[((under > block[:, 0]) & (under < block[:, 1])).all(axis=1)] = name
    seen = (under[:, 2] > -0.001) & (under[:, 1] < 1.401)
    return mesh.select(seen), truth[seen], areas[seen]


def extent(name, margin_m):
    blocks = np.array(THINGS[name])
    low, high = blocks[..., 0].min(axis=0), blocks[..., 1].max(axis=0)
    return (low + high) / 2, high - low + 2 * margin_m


def row(name, margin_m=0.0, turn=Z_UP, yaw_deg=""):
    centre, size = extent(name, margin_m)
    return ",".join(map(str, (SCENE, name, *turn @ centre, *size, yaw_deg, "")))


@pytest.fixture
def opened(written, tmp_path):
    def with_rows(rows, turn=Z_UP, header=HEADER, **keys):
        mesh = dining_set()[0]
        scan = put(tmp_path / "scan.obj", obj([("scan", mesh.vertices @ turn.T, mesh.faces)]))
        sheet = put(tmp_path / "boxes.csv", "\n".join([header, *rows]))
        keys = {"boxes": sheet, "up": turn[:, 2].tolist(), "mesh": str(scan)} | keys
        return open_only(written("scannet_sens"), **keys)

    return with_rows


def ious(scan):
    _, truth, areas = dining_set()

    def centres(mesh: Mesh):
        return [centre.tobytes() for centre in mesh.vertices[mesh.faces].sum(axis=1)]

    found, every = {}, centres(scan.scene_mesh)
    for instance in (one for one in scan.instances if not one.left_out):
        own = set(centres(instance.mesh))
        is_cut, is_true = np.array([one in own for one in every]), truth == instance.id
        found[instance.id] = areas[is_cut & is_true].sum() / areas[is_cut | is_true].sum()
    return found


@pytest.mark.parametrize("margin_m", [-0.01, 0, 0.04])
def test_a_table_and_what_is_under_on_and_beside_it_come_apart(opened, margin_m):
    scan = opened([row(name, margin_m) for name in OBJECTS]).read_scan()
    assert ious(scan) == pytest.approx(dict.fromkeys(OBJECTS, 1), abs=0.03)


def test_a_mug_within_the_tables_box_is_its_own(opened):
    rows = [f"{SCENE},table,0,0,0.5,1.6,0.8,1", *map(row, OBJECTS[1:])]
    found = ious(opened(rows).read_scan())
    assert found["mug"] == 1 and found["table"] > 0.99


@pytest.mark.parametrize("boxed", [["chair_2", "mug"], ["table", "chair_2", "stool", "mug"]])
def test_a_neighbour_with_no_box_is_left_alone(opened, boxed):
    found = ious(opened([row(name, 0.01) for name in boxed]).read_scan())
    assert found == pytest.approx(dict.fromkeys(boxed, 1), abs=0.03)


@pytest.mark.parametrize(
    "level",  # the world's directions of a box's x, y and z at yaw 0
    [
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
        [(0, 1, 0), (0, 0, 1), (1, 0, 0)],
        [(0.8, 0, -0.6), (0, 1, 0), (0.6, 0, 0.8)],
    ],
)
def test_yaw_is_anticlockwise_about_up_from_the_levelled_x(opened, level):
    turn = np.transpose(level) @ Rotation.from_euler("z", 35, degrees=True).as_matrix()
    scan = opened([row(name, 0, turn, 35) for name in OBJECTS], turn).read_scan()
    assert min(ious(scan).values()) > 0.97


def test_drawn_boxes_follow_surfaces_only_when_asked(opened, tmp_path):
    drawn = []
    for name in OBJECTS:
        placed = np.eye(4)
        placed[:3, 3], size = extent(name, 0.02)
        drawn.append((name, Y_UP_FROM_Z_UP @ placed @ np.diag([*size, 1])))
    path = put_boxes(tmp_path / f"{SCENE}.glb", drawn)
    assert ious(opened([], boxes=path).read_scan())["chair_2"] < 0.8
    assert min(ious(opened([], boxes=path, box_cut="surface").read_scan()).values()) > 0.97


def test_bad_rows_are_named_and_the_others_go_on(opened):
    faults = {
        "air,0,0,3,1,1,1": "line 3: the box air holds nothing",
        "rug,1,-0.8,0,0.4,0.4,0.2": "line 4: the box rug holds nothing",
        "twin,-0.5,-0.34,0.46,0.42,0.46,0.94": "line 5: the box twin holds nothing",
        "a,nan,0,0,1,1,1": "line 6: x is 'nan'",
        "b,0,0,0,1,-1,1": "line 7: size_y is -1",
        "c,0,0,0,1,1,450": "line 8: size_z is 450",
        ",0,0,0,1,1,1": "line 9: instance is empty",
        "Mug,0,0,0,1,1,1": "lines 10, 11: each is named mug",
    }
    rows = [row("chair_1") + "seat", *(f"{SCENE},{cells}" for cells in faults), row("mug")]
    capture = opened([*rows, "scene0217_1,d,0,0,0,1,1,1"])
    assert "boxes.csv, line 12" in capture.notes[-1] and f"mean '{SCENE}'" in capture.notes[-1]
    scan = capture.read_scan()
    for note, fault in zip(scan.notes, faults.values(), strict=True):
        assert note.startswith(f"boxes.csv, {fault}")
    assert len({one.left_out for one in scan.instances} & set(scan.notes)) == len(faults) - 1
    assert [one.label for one in scan.instances if not one.left_out] == ["seat"]
    assert ious(scan)["chair_1"] > 0.97


@pytest.mark.parametrize(
    ("rows", "header", "fault"),
    [
        (["other,a,0,0,0,1,1,1"], HEADER, "no row for the scene .* line 2"),
        ([f"{SCENE},a,0,0,900,1,1,1"], HEADER, "no box gives an object.* line 2"),
        ([row("mug")], HEADER.replace("yaw_deg", "Heading"), "heading looks like yaw_deg"),
    ],
)
def test_a_sheet_that_gives_nothing_sure_is_refused(opened, rows, header, fault):
    with pytest.raises(InputError, match=fault):
        opened(rows, header=header).read_scan()
