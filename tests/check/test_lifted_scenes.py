"""`check` on instances that are lifted from masks, which a wrong calibration keeps from forming."""

import numpy as np
import pytest
from support import layouts_room as room
from support.checking import check, paste, write_study
from support.clicking import SCENE, true_ids, unlabelled
from support.layouts_files import put_image

from objecttwin.check import color


@pytest.fixture
def masked(tmp_path, monkeypatch):
    monkeypatch.setattr(color, "fit_registration", lambda _: None)  # slow, and tested apart
    domain = unlabelled(tmp_path)
    for frame in (0, 4, 8):
        chair = true_ids(frame) == room.LABELS.index("chair")
        put_image(tmp_path / "captures" / SCENE / f"masks/{frame}.png", chair.astype(np.uint8))
    return domain | {"masks": "masks/*.png"}


def checked(tmp_path, domain):
    study = write_study(tmp_path / "study.yaml", {"domains": {"d": domain}})
    return study, check(study)


@pytest.mark.parametrize(
    ("planted", "mending"),
    [
        ({"camera_axes": "opengl"}, "camera_axes: opencv"),
        ({"color_turn_deg": 90}, "color_turn_deg: 0"),
    ],
)
def test_the_frames_give_the_line(tmp_path, masked, planted, mending):
    study, result = checked(tmp_path, masked | planted)
    assert (result.exit_code, paste(study, result.stdout)) == (1, [mending]), result.stdout


def test_masks_that_all_miss_the_scan_are_a_fault(tmp_path, masked):
    _, result = checked(tmp_path, masked | {"mesh_units_per_m": 1000})
    assert result.exit_code == 1, result.stdout
    assert "no mask falls on the scan" in result.stdout
