"""A results folder's tables as data frames."""

import shutil
import sys

import pyarrow.parquet as pq
import pytest
from release.kept import unpack

from objecttwin import InputError, load_tables

pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


def test_every_table_of_a_run_loads_with_its_values(ran):
    tables, files = load_tables(str(ran.results)), [*ran.results.glob("tables/*.parquet")]
    assert set(tables) == {path.stem for path in files}
    for path in files:
        assert tables[path.stem].shape == pq.read_table(path).shape
    assert [*tables["instances"].fscore] == [row["fscore"] for row in ran.table("instances")]


def test_the_releases_folders_load_and_ids_stay_text(released):
    tables = load_tables(released / "results")
    assert {"paired", "variant_gaps", "inventory"} <= set(tables)
    rows = tables["instances"]
    assert set(rows.scene) == {"007", "den"}
    assert rows.fscore.isna().all() and rows.mask_iou.notna().all()
    assert len(load_tables(released / "scene_results")["results_per_sample"])
    cell = load_tables(released / "results/cells/room/box")
    assert set(cell["instances"].generator) == {"box", "scan"}


def test_cells_alone_give_the_studys_rows(released, tmp_path):
    shutil.copytree(released / "results/cells", tmp_path / "cells")
    whole, joined = load_tables(released / "results"), load_tables(tmp_path)
    assert "paired" not in joined
    for name in ("instances", "views", "gaps"):
        assert joined[name].to_json() == whole[name].to_json()


def test_a_lack_of_tables_or_of_pandas_names_the_fix(ran, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no tables"):
        load_tables(tmp_path)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match=r"\[pandas\]"):
        load_tables(ran.results)
