"""The settings that choose a clearer source, cut by a mask, and leave out what is poorly seen."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from support.frozen_shapes import frames_of, freeze
from support.tiny_study import SHAPE

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance
from objecttwin.formats.frozen.index import require_settings
from objecttwin.formats.settings import OPT_IN_SETTINGS, Protocol
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.writing import write_scene

# From the origin a pixel is 1 cm: 80 columns from 40, and 40 rows from 40.
PANEL = Mesh(
    [[-0.4, -0.2, 1.5], [0.4, -0.2, 1.5], [0.4, 0.2, 1.5], [-0.4, 0.2, 1.5]], [[0, 1, 2], [0, 2, 3]]
)
UP, HERE = np.array([0, -1.0, 0]), np.eye(4)
NOISE = np.random.default_rng(0).integers(0, 255, (*SHAPE, 3), dtype=np.uint8)


def sources(frames, **settings):
    """By default, and as the clearest."""
    both = (freeze(PANEL, frames, UP, crop_clearest_view=on, **settings) for on in (False, True))
    return [one.instance.source_view.frame for one in both]


def test_a_sharp_frame_beats_its_blurred_neighbour():
    assert sources(frames_of(PANEL, [HERE, HERE], [NOISE // 16, NOISE])) == [0, 1]


def test_a_whole_view_beats_a_nearer_one_that_is_cut():
    # Half as far, with 30% cut: its merit is 0.7 * 2 * sqrt(0.7) = 1.17 times the other's.
    assert sources(frames_of(PANEL, [affine(None, (0.24, 0, -0.75)), HERE])) == [0, 1]


def test_a_whole_view_beats_a_nearer_one_that_is_hidden():
    frames = frames_of(PANEL, [affine(None, (0, 0, -0.75)), HERE])
    frames[0].read_depth().values[:, :48] = 0.3
    assert sources(frames) == [0, 1]


def test_the_clearest_view_is_one_that_the_filter_accepts():
    frames = frames_of(PANEL, [HERE, affine(None, (0, 0, 0.1))], [NOISE // 16, NOISE])
    assert sources(frames) == [0, 1]
    assert sources(frames, crop_min_px=78) == [0, 0]


def cut(mask_in, frames=None, **settings):
    freezer = Freezer.of(frames or frames_of(PANEL, [HERE]), UP, 0.05, Protocol(**settings))
    return next(freezer.freeze([Instance("it", "it", PANEL, mask_in=mask_in)]))


def half_size_mask(columns):
    mask = np.zeros((SHAPE[0] // 2, SHAPE[1] // 2), bool)
    mask[18:40, columns] = True
    return mask


@pytest.mark.parametrize(
    ("mask", "is_on", "cut_by", "box_px"),
    [
        (half_size_mask(slice(25, 62)), True, "mask", [50, 36, 124, 80]),
        (half_size_mask([2, *range(25, 62)]), True, "mask", [50, 36, 124, 80]),
        (half_size_mask(slice(25, 62)), False, None, [40, 40, 120, 80]),
        (half_size_mask(slice(0, 25)), True, "scan", [40, 40, 120, 80]),
        (None, True, "scan", [40, 40, 120, 80]),
    ],
)
def test_a_mask_of_the_object_cuts_its_crop_when_asked(mask, is_on, cut_by, box_px):
    crop = cut(lambda _: mask, crop_by_mask=is_on).crop
    assert (crop.provenance.get("cut_by"), crop.provenance["box_px"]) == (cut_by, box_px)
    left, top, right, bottom = box_px
    assert (crop.cutout[..., 3] > 0).sum() == (right - left) * (bottom - top)


def test_of_equal_views_the_one_with_a_mask_is_the_source():
    masks, frames = {1: half_size_mask(slice(20, 60))}, frames_of(PANEL, [HERE] * 3)
    frozen = cut(masks.get, frames, crop_by_mask=True, crop_clearest_view=True)
    assert frozen.instance.source_view.frame == 1


def record(folder, **settings):
    freezer = Freezer.of(frames_of(PANEL, [HERE]), UP, 0.05, Protocol(crop_min_px=90, **settings))
    write_scene(folder, [Instance("it", "it", PANEL)], freezer, None)
    return json.loads((folder / "scene.json").read_text(encoding="utf-8"))


def test_a_poorly_seen_instance_is_left_out_with_the_reason(tmp_path):
    scene = record(tmp_path, leave_out_poorly_seen=True)
    (row,) = scene["inventory"]
    assert (row["included"], row["reason"]) == (False, "too poorly seen: 80 px across")
    assert not scene["instances"] and not scene["files"]
    assert scene["protocol"]["leave_out_poorly_seen"]


def test_settings_that_are_off_are_not_recorded_but_still_hold_for_a_frozen_scene(tmp_path):
    scene = record(tmp_path)
    assert scene["inventory"][0]["included"] and not scene["protocol"].keys() & {*OPT_IN_SETTINGS}
    with pytest.raises(InputError, match="frozen with crop_by_mask: False"):
        require_settings(SimpleNamespace(record=scene, folder=tmp_path), {"crop_by_mask": True})
