import csv
import json
import math
import random
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.instance_rows import instance_row, random_rows

from objecttwin.base.errors import InputError
from objecttwin.formats.tables import names
from objecttwin.formats.tables.files import read_table, write_table
from objecttwin.formats.tables.schemas import FORMAT_VERSION_KEY, TABLES


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_bytes_depend_on_neither_order_nor_container(tmp_path):
    rows = random_rows(0, {"g": ["anchor"]})
    rows[3]["world_from_asset"] = [0.5] * 16
    write_table("instances", rows, tmp_path / "a")
    random.Random(1).shuffle(rows)
    write_table("instances", rows, tmp_path / "b")
    table = read_table("instances", tmp_path / "a")
    write_table("instances", pa.concat_tables([table[20:], table[:20]]), tmp_path / "c")
    assert contents(tmp_path / "a").keys() == {"instances.csv", "instances.parquet"}
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "c")


def test_floats_survive_both_formats(tmp_path):
    matrix = [-1 / 3, 1e-300, 0.1 + 0.2, 1e22] * 4
    folder = tmp_path / "é [x]: *%20"
    write_table("instances", [instance_row("s", 1, "g", 1 / 7, world_from_asset=matrix)], folder)
    (stored,) = read_table("instances", folder).to_pylist()
    (twin,) = csv_rows(folder / "instances.csv")
    assert stored["mask_iou"] == float(twin["mask_iou"]) == 1 / 7
    assert stored["world_from_asset"] == json.loads(twin["world_from_asset"]) == matrix


def test_frames_sort_as_exact_integers(tmp_path):
    frames = [1_600_000_000_000_000_001, 10, 9]
    view = {"domain": "d", "scene": "s", "instance": "1", "role": "novel", "support_px": 1}
    write_table("frozen_views", [{**view, "frame": frame} for frame in frames], tmp_path)
    assert [int(row["frame"]) for row in csv_rows(tmp_path / "frozen_views.csv")] == frames[::-1]


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_table_keeps_its_schema(tmp_path, name):
    write_table(name, [], tmp_path)
    assert read_table(name, tmp_path).schema.equals(TABLES[name].schema)
    assert pq.read_schema(tmp_path / f"{name}.parquet").metadata[FORMAT_VERSION_KEY] == b"1"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"instance": "1"}, "two rows for"),
        ({"mask_iuo": 1.0}, "no column mask_iuo"),
        ({"status": None}, "status must not be null"),
        ({"depth_l1_m": math.nan}, "depth_l1_m must be finite"),
        ({"world_from_asset": [1.0] * 12}, "16 numbers"),
    ],
)
def test_bad_rows_are_refused_and_the_old_files_kept(tmp_path, columns, message):
    write_table("instances", [instance_row("s", 1)], tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        write_table("instances", [instance_row("s", 1), instance_row("s", 2) | columns], tmp_path)
    assert contents(tmp_path) == before


def test_unreadable_files_are_input_errors(tmp_path):
    path = tmp_path / "gaps.parquet"
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_table("gaps", tmp_path)
    pq.write_table(pa.table({"domain": ["d"]}), path)
    with pytest.raises(InputError, match="lacks generator"):
        read_table("gaps", tmp_path)
    pq.write_table(pa.table({"domain": ["d"]}, metadata={FORMAT_VERSION_KEY: "2"}), path)
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        read_table("gaps", tmp_path)


def test_every_table_belongs_to_one_step():
    listed = names.FROZEN_TABLES + names.CELL_TABLES + names.RANKING_TABLES
    on_request = (*names.SENSITIVITY_TABLES, "transforms")
    assert sorted(listed + names.STUDY_STATISTICS + on_request) == sorted(TABLES)


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_lists_every_column(name):
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text(encoding="utf-8")
    section = page.split(f"\n## `{name}`\n")[1].split("\n## ")[0]
    spec = TABLES[name]
    kinds = {"string": "text", "int64": "integer", "double": "number", "bool": "boolean"}
    assert spec.description in section
    row = re.compile(r"^\| `(\w+)` \| (.+?) \| (.+) \|$", re.MULTILINE)
    common = row.findall(page.split("\n## Common columns\n")[1].split("\n## ")[0])
    named = re.findall(r"`(\w+)`", "".join(re.findall("^Common columns: (.*)", section, re.M)))
    listed = [*row.findall(section), *(one for one in common if one[0] in (*named, "depth_origin"))]
    assert sorted(listed) == sorted(
        (
            field.name,
            kinds.get(str(field.type), "list")
            + (", key" if field.name in spec.key else " or null" if field.nullable else ""),
            field.metadata[b"description"].decode(),
        )
        for field in spec.schema
    )
