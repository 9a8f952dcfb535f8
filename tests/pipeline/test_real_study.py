import csv

import pytest
import yaml
from support.tiny_study import read_rows, run_in_process

KEY = ("domain", "scene", "instance", "generator", "endpoint", "frame")


def test_every_frozen_view_agrees_with_the_independent_implementation(real_data, tmp_path):
    study = yaml.safe_load((real_data / "study.yaml").read_text())
    for section, key in (("domains", "root"), ("generators", "assets")):
        for keys in study[section].values():
            keys[key] = str(real_data / keys[key])
    study["scoring"] = {"fitted": False, "surface": False}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    run_in_process(tmp_path / "study.yaml", tmp_path / "results")
    with (real_data / "expected_views.csv").open() as file:
        expected = {tuple(row[part] for part in KEY): row for row in csv.DictReader(file)}
    ours = {
        tuple(str(row[part]) for part in KEY): row
        for row in read_rows(tmp_path / "results" / "tables" / "views.parquet")
    }
    frozen = {(*key[:3], key[5]) for key in ours}
    compared = [key for key in expected if (*key[:3], key[5]) in frozen]
    assert {key[:3] for key in compared} == {key[:3] for key in expected}
    for key in compared:
        assert ours[key]["mask_iou"] == pytest.approx(float(expected[key]["mask_iou"]), abs=0.01)
        assert ours[key]["support_px"] == pytest.approx(int(expected[key]["support_px"]), rel=0.01)
        error_m = float(expected[key]["depth_error_sum_m"])
        assert ours[key]["depth_error_sum_m"] == pytest.approx(error_m, rel=0.02, abs=0.05)
    # The other implementation has no rows for assets that do not exist.
    assert all(row["render_px"] == 0 for key, row in ours.items() if key not in expected)


def test_a_capture_with_no_world_pose_and_no_up_runs_against_the_baselines(real_data, tmp_path):
    study = {
        "domains": {"lmo": {"format": "bop", "root": str(real_data / "lmo")}},
        "generators": {name: {"baseline": name} for name in ("box", "hull", "extrusion")},
        "scoring": {"fitted": False, "surface": False},
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    run_in_process(tmp_path / "study.yaml", tmp_path / "results")
    tables = tmp_path / "results" / "tables"
    assert len(read_rows(tables / "inventory.parquet")) == 8
    gaps = read_rows(
        tables / "gaps.parquet", endpoint="anchor", measure="mask_iou", population="complete"
    )
    gap = {row["generator"]: row["gap"] for row in gaps}
    # A hull lies between its object and any box round it.
    assert 0 < gap["hull"] < gap["box"] < 1
    assert gap["hull"] < gap["extrusion"] < 1
