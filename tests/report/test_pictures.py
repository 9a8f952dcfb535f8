import numpy as np
import pytest
from PIL import Image, ImageColor
from support.instance_rows import instance_row

from objecttwin import open_frozen
from objecttwin.formats.tables.terms import endpoint_order
from objecttwin.jobs.records import read_record
from objecttwin.measures.table import HEADLINE
from objecttwin.meshes.appearance import Appearance
from objecttwin.report.colours import NEAR_TO_FAR, OUTLINE, PIXELS, STROKE_SHARE
from objecttwin.report.objects import Basis, to_model, to_picture, worst_first
from objecttwin.report.pictures import ERROR_PX, PHOTOGRAPH_PX, compare, errors


def tiles(sheet, side):
    """(row, column, side, side, 3)"""
    pixels = np.asarray(sheet.convert("RGB")).astype(int)
    return pixels.reshape(-1, side, sheet.width // side, side, 3).swapaxes(1, 2)


def strokes(tile, colour):
    return np.abs(tile - STROKE_SHARE * np.array(ImageColor.getrgb(colour))).max(axis=-1) <= 0.5


def where(tile, colour):
    return (tile == ImageColor.getrgb(colour)).all(axis=-1) | strokes(tile, colour)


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
    scan = Appearance(instance.scan)
    placements = [np.eye(4) for _ in range(3)]
    for placement, scale in zip(placements, (0.8, 1, 1.2), strict=True):  # about the eye
        placement[:3] = np.column_stack([scale * np.eye(3), (1 - scale) * eye])
    grid = tiles(errors(instance, [(scan, one) for one in placements], 0), ERROR_PX)[:, column]
    support = where(grid[2], PIXELS["matched"])
    assert support.mean() > 0.2
    for tile, colour in zip(grid[1::2], NEAR_TO_FAR[::2], strict=True):
        assert where(tile, colour)[support].mean() > 0.99
    assert where(grid[4], PIXELS["too_deep"])[support].mean() > 0.99
    # Without colour: too near has slanted stripes, too far has level lines, and right is plain.
    near, right, far = map(strokes, grid[1::2], NEAR_TO_FAR[::2])
    assert not right.any() and min(near[support].mean(), far[support].mean()) > 0.15
    assert (near[1:, :-1] & near[:-1, 1:]).sum() > 0.9 * near.sum()
    assert (far[:, 1:] & far[:, :-1]).sum() > 0.9 * far.sum()


def test_the_asset_is_drawn_where_the_photograph_has_the_object(reported):
    """A crate's box baseline is the crate itself, whose outline the photograph's depth gives."""
    own = {
        key["generator"]: tiles(sheet, PHOTOGRAPH_PX)[0]
        for key, sheet in sheets(reported, ".jpg")
        if (key["scene"], key["instance"]) == ("a", "crate_1")
    }
    (_, photograph, scan), (overlay, _, _) = own["scan"], own["box"]
    assert np.abs(overlay - scan).mean() < 3
    changed = np.abs(overlay - photograph / 2).max(axis=-1) > 40
    for mask in (changed, np.abs(overlay - ImageColor.getrgb(OUTLINE)).max(axis=-1) <= 70):
        spans = [np.flatnonzero(mask.sum(axis=axis) > 1)[[0, -1]] for axis in (0, 1)]
        # The crop's box is in the middle, and two thirds as wide as the tile.
        assert np.mean(spans, axis=1) == pytest.approx([PHOTOGRAPH_PX / 2] * 2, abs=5)
        assert np.ptp(spans, axis=1).max() == pytest.approx(PHOTOGRAPH_PX * 2 / 3, abs=8)
    assert changed[118:138, 118:138].mean() > 0.5


def test_whole_objects_are_pictured_with_each_generators_worst_and_then_whole_scenes():
    """`bad` is worst at 0, 1, ... and `good` at 49, 48, ...; a baseline's worst is ignored."""
    rows = [
        instance_row(f"s{n // 10}", n, generator, score)
        for n in range(50)
        for generator, score in (
            ("scan", 1),
            ("bad", n / 100),
            ("good", 1 - n / 1000),
            ("box", n != 25),
        )
    ]
    basis = Basis(HEADLINE, "anchor")
    objects = worst_first(rows, basis, ["box"], [])

    def numbers(chosen):
        return sorted(int(one.place[2]) for one in chosen)

    assert [int(one.place[2]) for one in objects] == [*range(50)]
    for most, pictured, modelled in (
        (0, [], []),
        (1, [0], [*range(10)]),
        (14, [0, 1, 2, 49], [*range(10), 49]),
        (33, [*range(7), *range(46, 50)], [*range(10), *range(40, 50)]),
        (150, [*range(50)], [*range(50)]),
    ):
        chosen = to_picture(objects, basis, ["box"], most)
        assert (numbers(chosen), numbers(to_model(objects, chosen, most))) == (pictured, modelled)
