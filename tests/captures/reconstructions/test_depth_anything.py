"""Depth Anything's archives, which have no scale."""

import numpy as np
import pytest
from support import layouts_room as room
from support.clicking import ByColour, middle_of
from support.layouts import open_only
from support.layouts_files import ply, put, put_array
from support.layouts_room import TRACKED
from support.layouts_sfm import SCENE, UNITS_PER_M

from objecttwin.base.errors import InputError
from objecttwin.captures.files import inflating
from objecttwin.captures.files.npz import Npz
from objecttwin.captures.instances.segmenting import sam

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("source", ["clicks", "predictions"])
def test_clicks_and_predictions_name_the_object_that_gives_the_scale(copied, monkeypatch, source):
    mapping, scene = copied("npz")
    whole = room.surface()
    put(scene / "room.ply", ply(whole.vertices * UNITS_PER_M, whole.triangles))
    if source == "clicks":
        monkeypatch.setattr(sam, "require_installed", lambda: None)
        monkeypatch.setattr(sam, "fetch", lambda: None)
        monkeypatch.setattr(sam, "Sam", lambda _: ByColour())
        x, y = middle_of("chair", TRACKED[5])
        sheet = put(scene / "clicks.csv", f"scene,instance,frame,x,y\n{SCENE},0,5,{x},{y}")
        mapping |= {"clicks": sheet, "click_frames": 3}
    else:
        is_chair = whole.vertex_ids == room.LABELS.index("chair")
        put_array(scene / f"predicted/{SCENE}.npy", is_chair[:, None])
        mapping |= {"predictions": scene / "predicted"}
    scale = {SCENE: {"instance": "0", "height_m": 0.85}}
    capture = open_only(mapping, objects=None, mesh="room.ply", scale=scale)
    assert capture.scale["m_per_unit"] == pytest.approx(1 / UNITS_PER_M, rel=1e-4)


def test_compressed_rows_are_read_in_any_order_and_damage_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(inflating, "_MARK_EVERY", 20_000)
    rows = np.random.default_rng(0).integers(0, 256, (9, 30_000), np.uint8)
    rows[3:6] = 0
    np.savez_compressed(path := tmp_path / "a.npz", depth=rows)
    archive = Npz(path)
    for at in (4, 1, 8, 5, 0, 7, 8):
        np.testing.assert_array_equal(archive.row("depth", at), rows[at])
    content = bytearray(path.read_bytes())
    content[50_000] ^= 1
    with pytest.raises(InputError, match=r"a\.npz: damaged"):
        Npz(put(path, bytes(content))).row("depth", 8)
