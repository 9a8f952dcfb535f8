"""Contacts, against cases whose answers follow from their dimensions."""

import numpy as np
import pytest
import trimesh
from support.rooms import as_mesh, contacts_in, room_with, table, turned
from support.tiny_study import block

from objecttwin.protocol.contacts.bodies import UNMOVED, Body

CUBE = (0.2, 0.2, 0.2)


def rows_of(assets, **held):
    return contacts_in(room_with(assets, **held), assets)


def told(row):
    return row["height_m"], row["penetration_m"], row["penetrates"], row["is_balanced"]


def test_heights_and_depths_against_the_floor_and_a_wall():
    rows = rows_of(
        {
            "resting": block(CUBE, (0, 0, 0.1)),
            "floating": block(CUBE, (1, 0, 0.43)),
            "sunk": block(CUBE, (0, 1, 0.07)),
            "buried": block(CUBE, (0, 2, -0.5)),
            "in_wall": block(CUBE, (1.95, 0, 0.1)),
            "picture": block((0.02, 0.5, 0.5), (1.9, 1, 1.5)),
        },
        picture="wall",
    )
    assert {name: told(row) for name, row in rows.items()} == {
        "resting": (0, 0, None, True),
        "floating": (0.33, 0, None, True),
        "sunk": (-0.03, 0.03, "floor", True),
        "buried": (-0.6, 0.6, "floor", True),
        "in_wall": (0, 0.05, "wall", True),
        "picture": (0.09, 0, None, None),
    }


def test_a_stool_under_a_table_overlaps_nothing_though_it_is_within_its_box():
    rows = rows_of({"table": table(), "stool": block(CUBE, (0, 0, 0.1))})
    assert [row["penetration_m"] for row in rows.values()] == [0, 0]


def test_what_is_wholly_inside_a_holed_mesh_is_as_deep_as_its_way_out():
    crate = block((1, 1, 1), (0, 0, 0.5)).subdivide().subdivide().subdivide()
    crate.update_faces(np.arange(len(crate.faces)) % 5 > 0)
    rows = rows_of({"crate": crate, "cube": block(CUBE, (0.25, 0, 0.5))})
    assert rows["cube"]["penetration_m"] == rows["crate"]["penetration_m"] == 0.35
    assert (rows["cube"]["penetrates"], rows["cube"]["penetrates_instance"]) == (
        "instance",
        "crate",
    )


def test_the_depth_is_the_same_along_any_direction():
    way = np.array([3, 1, 2]) / np.sqrt(14)
    ball = trimesh.creation.icosphere(3, 0.5)
    other = Body.of(as_mesh(ball.copy().apply_translation(0.9 * way)))
    assert Body.of(as_mesh(ball)).penetration_m(other) == pytest.approx(0.1, abs=0.005)


def test_crossed_edges_meet_where_no_corner_does():
    beam, across = block((2, 0.1, 0.1), (0, 0, 1)), block((0.1, 2, 0.1), (0, 0, 0))
    upper, lower = (Body.of(as_mesh(one)) for one in (turned(beam, 45, (1, 0, 0)), across))
    drop_m = upper.travel_m(lower, UNMOVED, np.array([0.0, 0, -1]))
    assert drop_m == pytest.approx(0.95 - 0.05 * np.sqrt(2))


def test_balance_goes_by_the_part_of_the_base_that_is_held():
    cubes = {"over": (0.55, 0, 0.8), "past": (-0.65, 0, 0.8), "beside": (0, 1, 0.8)}
    assets = {name: block(CUBE, at) for name, at in cubes.items()}
    assets |= {"table": table(), "tilted": turned(block(CUBE, (0, -2, 0.5)), 20, (1, 0, 0))}
    rows = rows_of(assets, **dict.fromkeys(cubes, "table"))
    found = {name: (row["height_m"], row["is_balanced"]) for name, row in rows.items()}
    corner_m = 0.1 * (np.cos(np.radians(20)) + np.sin(np.radians(20)))
    assert found == {
        "over": (0, True),
        "past": (0, False),
        "beside": (None, False),
        "table": (0, True),
        "tilted": (round(0.5 - corner_m, 4), False),
    }


def test_a_missing_holder_s_scan_stands_in():
    cube = block(CUBE, (0, 0, 0.78))
    row = contacts_in(room_with({"table": table(), "cube": cube}, cube="table"), {"cube": cube})
    assert told(row["cube"]) == (-0.02, 0.02, "scan", True)
