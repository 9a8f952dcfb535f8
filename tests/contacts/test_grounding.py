import numpy as np
import pytest
import trimesh
from support.rooms import as_mesh, room_with, table, turned
from support.tiny_study import block

from objecttwin.protocol.contacts.grounding import ground

CUBE = (0.2, 0.2, 0.2)


def grounded(assets, scans=None, **held):
    """Gives each asset's bounds once it is grounded, and its evidence."""
    room = room_with(assets | (scans or {}), **held)
    found = ground(room, {name: as_mesh(asset) for name, asset in assets.items()})
    for move, _ in found.values():
        assert move[:3, :3] @ move[:3, :3].T == pytest.approx(np.eye(3))
    bounds = {n: assets[n].copy().apply_transform(found[n][0]).bounds for n in assets}
    return bounds, {name: one.evidence for name, one in found.items()}


def near(expected, within=1e-3):
    return pytest.approx(np.array(expected, float), abs=within)


def test_a_tilted_table_is_levelled_and_then_carries_what_it_holds():
    tilted = turned(table(0.9, (0, 0, 0.3)), 6, (1, 2, 0))
    bounds, evidence = grounded({"cup": block(CUBE, (0.2, 0, 0.5)), "table": tilted}, cup="table")
    assert bounds["table"][:, 2] == near([0, 0.9])
    assert bounds["cup"] == near([(0.1, -0.1, 0.9), (0.3, 0.1, 1.1)])
    assert evidence["table"]["turned_deg"] == 6
    assert (evidence["cup"]["raised_m"], evidence["cup"]["unmended"]) == (0.5, [])


def test_an_asset_near_its_side_is_laid_on_it_and_a_sheet_lies_flat():
    sheet = trimesh.Trimesh([(1, 1, 0.1), (1.5, 1, 0.2), (1, 1.5, 0.1)], [(0, 1, 2)])
    post = turned(block((0.2, 0.2, 1), (0, 0, 0.5)), 70, (0, 1, 0))
    bounds, evidence = grounded({"post": post, "sheet": sheet})
    assert bounds["post"] == near([(-0.5, -0.1, 0), (0.5, 0.1, 0.2)], 0.005)
    assert evidence["post"]["turned_deg"] == 20
    assert bounds["sheet"][:, 2] == near([0, 0])


def test_a_table_with_a_short_leg_stays_on_its_legs():
    uneven = table()
    is_foot = (uneven.vertices[:, 2] < 0.01) & (uneven.vertices[:, :2] > 0).all(axis=1)
    uneven.vertices[is_foot, 2] = 0.03
    assert grounded({"table": uneven})[1]["table"]["turned_deg"] < 4


def test_overlaps_end_by_the_least_move_and_leave_a_clearance():
    chest, crate = block((1, 1, 1), (1.6, 0, 0.5)), block((0.6, 0.6, 0.6), (0.8, 0, 0.3))
    bounds, _ = grounded({"crate": crate, "chest": chest})
    assert bounds["chest"] == near([(0.99, -0.5, 0), (1.99, 0.5, 1)], 0.002)
    assert bounds["crate"] == near([(0.37, -0.3, 0), (0.97, 0.3, 0.6)], 0.002)


def test_what_is_inside_a_larger_asset_comes_out():
    bounds, _ = grounded(
        {"chest": block((2, 2, 1), (0, 0, 0.5)), "cube": block(CUBE, (0, 0.3, 0.3))}
    )
    assert bounds["cube"][0] == near([-0.1, 1.013, 0], 0.01)


def test_what_is_beside_its_holder_moves_onto_it():
    cube = block(CUBE, (0.9, 0, 0.8))
    bounds, _ = grounded({"cube": cube}, {"table": table()}, cube="table")
    assert bounds["cube"][0, 2] == near(0.7)
    assert 0.5 < bounds["cube"][:, 0].mean() < 0.56  # its centre is 5 cm in from the edge


def test_a_book_stays_on_its_own_shelf():
    boards = [block((1, 0.4, 0.02), (0, 0, z)) for z in (0.01, 0.5, 1)]
    shelf = trimesh.util.concatenate([*boards, block((1, 0.02, 1), (0, 0.2, 0.5))])
    bounds, _ = grounded({"shelf": shelf, "book": block(CUBE, (0, 0, 0.58))}, book="shelf")
    assert bounds["book"][0] == near([-0.1, -0.1, 0.51])


def test_a_holder_does_not_dodge_the_scan_of_what_it_carries():
    _, evidence = grounded({"table": table(0.8)}, {"cup": block(CUBE, (0, 0, 0.8))}, cup="table")
    assert evidence["table"]["slid_m"] == 0


def test_what_hangs_goes_to_its_wall_and_keeps_its_height():
    picture = turned(block((0.02, 0.6, 0.4), (1.9, 0, 1.5)), 5, (0, 0, 1))
    bounds, _ = grounded({"picture": picture}, picture="wall")
    assert bounds["picture"] == near([(1.98, -0.3, 1.3), (2, 0.3, 1.7)], 0.002)


def test_the_evidence_tells_what_could_not_be_mended():
    assets = {"cube": block(CUBE, (0, 0, 0.3)), "lost": block(CUBE, (0, 0, 2))}
    low_ceiling = block((5, 5, 0.02), (-1, 0, 0.15))
    bounds, evidence = grounded(assets, rest=low_ceiling, lost="unknown")
    assert evidence["cube"]["unmended"] == ["it still overlaps rest"]
    assert evidence["lost"]["unmended"] == ["the capture does not show what holds it"]
    assert (bounds["cube"][0, 2], bounds["lost"][0, 2]) == near([0, 1.9])
