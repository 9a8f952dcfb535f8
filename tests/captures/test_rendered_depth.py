"""Depth that is rendered from the scan."""

import numpy as np
import pytest
from support import layouts_room as room
from support.checking import check, paste, write_study
from support.layouts import LAYOUTS, as_domain, open_only
from support.own_units import in_own_unit
from support.tiny_study import TinyStudy

from objecttwin.base.errors import InputError
from objecttwin.captures import list_scenes, reader_of
from objecttwin.captures.capture import EMPTY_M

RENDERED = {"depth_origin": "rendered"}


@pytest.mark.parametrize("layout", ["polycam", "bop"])
def test_it_is_the_depth_that_rays_find(tmp_path, layout):
    domain = LAYOUTS[layout](tmp_path) | RENDERED | {"depth_along": "ray"}
    capture = open_only(domain)
    depth_m = capture.frames[0].read_depth().metres()
    expected_m, things = map(np.copy, room.sight(0, depth_m.shape))
    # BOP has no scan of the floor and the wall.
    expected_m[things < (2 if layout == "bop" else 0)] = EMPTY_M
    assert (np.abs(depth_m - expected_m) < 1e-3).mean() > 0.995
    (scene,) = list_scenes(as_domain(domain))
    sources = reader_of(as_domain(domain), scene).stream.sources
    assert {one.path.suffix for one in sources} & {".ply", ".glb"}


def test_up_is_found_in_it_and_a_scale_too(tmp_path):
    study, known = TinyStudy(tmp_path, scenes=("a",)), {"instance": "crate_1", "height_m": 0.3}
    capture = open_only(in_own_unit(study, "own", 50, up="auto", scale={"a": known}, **RENDERED))
    assert capture.scale["m_per_unit"] == 50
    assert capture.read_scan().up.tolist() == [0, 0, 1]


def test_it_needs_a_scan(tmp_path):
    domain = LAYOUTS["frames"](tmp_path) | RENDERED | {"objects": None, "masks": "depth/*.png"}
    with pytest.raises(InputError, match=r"needs a scan to render.*Set `mesh`"):
        open_only(domain)


def test_check_goes_by_the_photographs_and_finds_wrong_poses(tmp_path, no_colour_fit):
    domain = LAYOUTS["frames"](tmp_path) | RENDERED | {"pose_direction": "camera_from_world"}
    study = write_study(tmp_path / "study.yaml", {"domains": {"room": domain}})
    assert paste(study, check(study).output) == ["pose_direction: world_from_camera"]
    output = check(study).output
    assert "outlines follow the photographs' edges" in output
    assert "their agreement is not tested" in output
    assert "agreement 1" not in output
    assert "Faults: 0. Warnings: 0." in output
