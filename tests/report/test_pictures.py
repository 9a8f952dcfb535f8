import numpy as np
import pytest
from PIL import Image, ImageColor
from support.instance_rows import instance_row

from objecttwin import open_frozen
from objecttwin.formats.tables.terms import endpoint_order
from objecttwin.jobs.records import read_record
from objecttwin.report.colours import NEAR_TO_FAR, OUTLINE, PIXELS
from objecttwin.report.instances import to_picture
from objecttwin.report.pictures import ERROR_PX, PHOTOGRAPH_PX, compare, errors


def tiles(sheet, side):
    """(row, column, side, side, 3)"""
    pixels = np.asarray(sheet.convert("RGB")).astype(int)
    return pixels.reshape(-1, side, sheet.width // side, side, 3).swapaxes(1, 2)


def where(tile, colour, within=0):
    return np.abs(tile - ImageColor.getrgb(colour)).max(axis=-1) <= within


def sheets(study, suffix):
    for *key, stem in read_record(study.results / "provenance" / "pictures.json")["pictures"]:
        if (path := study.results / "report" / "pictures" / f"{stem}{suffix}").exists():
            names = "domain", "scene", "instance", "generator"
            yield dict(zip(names, key, strict=True)), Image.open(path)


def test_each_kind_of_pixel():
    recorded = np.array([2, 2, 2, 2, 2, 2, 0], np.float32)
    support = np.array([1, 1, 1, 1, 0, 0, 0], bool)
    render = np.array([2.04, 1.5, 2.06, np.inf, 2.04, 2.06, 1], np.float32)
    for within_m, third in ((0.05, "too_deep"), (1, "matched")):
        found = compare(render, recorded, support, 0.05, within_m)
        kinds = ["+".join(name for name in PIXELS if getattr(found, name)[n]) for n in range(7)]
        assert kinds == ["matched", "matched", third, "missed", "extra", "", ""]


def test_every_tile_shows_its_views_iou(reported):
    """For files, a baseline, a control, and a mirrored asset whose floater was removed."""
    (odd,) = reported.table("instances", generator="odd", endpoint="anchor", status="visible")
    assert odd["debris"].startswith("removed")
    drawn = 0
    for key, sheet in sheets(reported, ".png"):
        views, grid = reported.table("views", **key), tiles(sheet, ERROR_PX)
        views.sort(key=lambda view: endpoint_order(["best_pose"])(view["endpoint"]))
        for view, tile in zip(views, grid[::2].reshape(-1, *grid.shape[2:]), strict=True):
            counts = {name: where(tile, colour).sum() for name, colour in PIXELS.items()}
            iou = counts["matched"] / sum(counts.values())
            assert iou == pytest.approx(view["mask_iou"], abs=0.01)
        drawn += 1
    assert drawn == 9


def test_depth_error_has_the_legends_sign(reported):
    instance = open_frozen(reported.results, "room", "a")["crate_1"].instance
    eye, column = (
        instance.source_view.camera.position_m,
        instance.scoring_views.index(instance.source_view),
    )
    placements = [np.eye(4) for _ in range(3)]
    for placement, scale in zip(placements, (0.8, 1, 1.2), strict=True):  # about the eye
        placement[:3] = np.column_stack([scale * np.eye(3), (1 - scale) * eye])
    grid = tiles(errors(instance, instance.scan, placements, 0), ERROR_PX)[:, column]
    support = where(grid[2], PIXELS["matched"])
    assert support.mean() > 0.2
    for tile, colour in zip(grid[1::2], NEAR_TO_FAR[::2], strict=True):
        assert where(tile, colour)[support].mean() > 0.99
    assert where(grid[4], PIXELS["too_deep"])[support].mean() > 0.99


def test_the_asset_is_drawn_where_the_photograph_has_the_object(reported):
    """A crate's box baseline is the crate itself, whose outline the photograph's depth gives."""
    wanted = {"domain": "room", "scene": "a", "instance": "crate_1", "generator": "box"}
    sheet = next(sheet for key, sheet in sheets(reported, ".jpg") if key == wanted)
    _, photograph, overlay, _, _ = tiles(sheet, PHOTOGRAPH_PX)[0]
    changed = np.abs(overlay - photograph / 2).max(axis=-1) > 40
    for mask in (changed, where(overlay, OUTLINE, 70)):
        spans = [np.flatnonzero(mask.sum(axis=axis) > 1)[[0, -1]] for axis in (0, 1)]
        # The crop's box is in the middle, and two thirds as wide as the tile.
        assert np.mean(spans, axis=1) == pytest.approx([PHOTOGRAPH_PX / 2] * 2, abs=5)
        assert np.ptp(spans, axis=1).max() == pytest.approx(PHOTOGRAPH_PX * 2 / 3, abs=8)
    assert changed[118:138, 118:138].mean() > 0.5


def test_every_cell_gets_its_worst_and_absent_assets_few():
    worst_first = [
        instance_row("s", n, generator, status=status)
        for generator, status in (("bad", "missing"), ("bad", "visible"), ("good", "visible"))
        for n in range(50)
    ]
    chosen = [
        (row["generator"], row["status"], row["instance"]) for row in to_picture(worst_first, 7)
    ]
    assert chosen == [("bad", "missing", "0")] + [
        (generator, "visible", str(n)) for generator in ("bad", "good") for n in range(3)
    ]
    assert to_picture(worst_first, 0) == []
    assert to_picture(worst_first, 999) == worst_first
