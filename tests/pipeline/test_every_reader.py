"""One room, written in every layout, gives the same scores."""

import json

import pytest
import yaml
from support import layouts_room as room
from support.layouts import LAYOUTS
from support.layouts_datasets import bop_sensors
from support.tiny_study import read_rows, run_in_process

WRITERS = LAYOUTS | {"bop_sensors": bop_sensors}
MEASURES = ("mask_iou", "coverage", "depth_l1_m")
OF_ANOTHER_SIZE = ("scannetpp", "stray")
# Two layouts have no class names.
LABELS = {
    alias: label
    for at, label in enumerate(room.LABELS)
    for alias in (label, f"obj_{at:06d}", str(at))
}


def scores(layout, folder):
    (folder / "data").mkdir()
    domain = json.loads(json.dumps(WRITERS[layout](folder / "data"), default=str))
    study = {
        "domains": {"room": domain | {"tolerance_m": 0.05}},
        "generators": {"hull": {"baseline": "hull"}},
        "statistics": {"replicates": 100},
        "scoring": {"fitted": False, "surface": False},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    run_in_process(folder / "study.yaml", folder / "results", "cell", "room", "hull")
    return {
        (LABELS[row["label"]], row["endpoint"], measure): row[measure]
        for row in read_rows(folder / "results/cells/room/hull/instances.parquet")
        for measure in MEASURES
        if LABELS[row["label"]] in room.OBJECTS
    }


@pytest.fixture(scope="module")
def through_frames(tmp_path_factory):
    return scores("frames", tmp_path_factory.mktemp("frames"))


@pytest.mark.parametrize("layout", [name for name in WRITERS if name != "frames"])
def test_the_same_scores(layout, tmp_path, through_frames):
    assert len(through_frames) == 3 * 3 * 3
    # Layouts round depth and poses differently, which moves a pixel or two.
    allowed = 1e-2 if layout in OF_ANOTHER_SIZE else 2e-3
    assert scores(layout, tmp_path) == pytest.approx(through_frames, abs=allowed)
