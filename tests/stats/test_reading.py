import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.instance_rows import instance_row, random_rows

from objecttwin.base.errors import InputError
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table, read_table, write_table
from objecttwin.stats.compute import all_statistics
from objecttwin.stats.reading import read_instances

SETTINGS = Statistics(replicates=100)
SHEET = """\
domain,scene,instance,generator,endpoint,status,mask_iou,coverage,depth_l1_m,protocol,scene_group
d,s,007,scan,scan,visible,0.875,1,0.004,p,
d,s,007,g,anchor,visible,0.5,0.75,0.125,p,
d,s,7,scan,scan,visible,1,1,2e-3,p,
d,s,7,g,anchor,out_of_view,,,,p,
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reading") / "instances.csv"


def read(path, text):
    path.write_text(text, encoding="utf-8")
    return read_instances(path)


def test_both_twins_give_the_pipelines_statistics_exactly(tmp_path):
    generators = {"=é": ["anchor", "hybrid"], "NA": ["anchor"]}
    write_table("instances", random_rows(5, generators, domain='-a, "b"'), tmp_path)
    expected = all_statistics(read_table("instances", tmp_path), SETTINGS)
    for name in ("instances.csv", "instances.parquet"):
        assert all_statistics(read_instances(tmp_path / name), SETTINGS) == expected


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        SHEET.replace(",", ";").replace(".", ","),
        re.sub(r"0\.(\d+)", r'"0,\1"', SHEET),
        SHEET.replace("out_of_view,,,", "Out of view,0,NA,NaN").replace("scan", "Scan"),
        SHEET.replace("mask_iou", "MaskIoU").replace("depth_l1_m", "Depth L1 (m)"),
    ],
)
def test_a_resaved_sheet_keeps_its_ids_and_numbers(path, text):
    columns = read(path, text).to_pydict()
    assert columns["instance"] == ["007", "007", "7", "7"]
    assert columns["mask_iou"] == [0.875, 0.5, 1, 0]
    assert columns["depth_l1_m"] == [0.004, 0.125, 0.002, None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007", "7", "line 4: repeats line 2"),
        ("out_of_view", "gone", "line 5: unknown status 'gone'"),
        ("0.5", "50", "line 3: mask_iou is 50, outside 0 to 1"),
        ("0.125", "-0.125", "line 3: depth_l1_m is -0.125, outside"),
        ("0.5", "half", "line 3: mask_iou is 'half'"),
        ("0.5", "", "line 3: a visible row has no mask_iou"),
        ("out_of_view,", "missing,0.3", "line 5: mask_iou is 0.3, but missing"),
        ("out_of_view", "failed", "line 5: only a control"),
        ("s,7,g", "s,8,g", "line 5: d/s/8 has no scan row"),
        ("s,7,g", "s,,g", "line 5: instance is empty"),
        ("d,s,7,g,anchor,out_of_view,,,,p,", "", "line 4: g has no anchor row for d/s/7"),
        ("anchor", "icp", "line 3: d/g has no `anchor` endpoint"),
        ("g,anchor", "g,scan", "line 3: the scan's rows, and no others"),
        ("0.125,p", "0.125,q", "line 3: protocol is 'q', but 'p' on line 2"),
        ("2e-3,p,", "2e-3,p,hall", "line 4: scene_group is 'hall', but 's' on line 2"),
        (SHEET.split("\n", 1)[1], "", "no generator's rows"),
    ],
)
def test_faults_name_their_line(path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(path, SHEET.replace(old, new))


def test_someone_elses_parquet(tmp_path):
    path = tmp_path / "theirs.parquet"
    rows = [instance_row("s", 1, name, 1) | {"instance": 12} for name in ("scan", "g")]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table.set_column(0, "domain", table["domain"].dictionary_encode()), path)
    columns = read_instances(path).to_pydict()
    assert (columns["instance"], columns["mask_iou"]) == (["12", "12"], [1.0, 1.0])
    pq.write_table(table.drop_columns("status"), path)
    with pytest.raises(InputError, match="no column named status"):
        read_instances(path)
    pq.write_table(pa.concat_tables([table, table]), path)
    with pytest.raises(InputError, match="row 3: repeats row 1"):
        read_instances(path)


def assert_statistics_or_input_error(path):
    try:
        table = read_instances(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert len(as_table("gaps", all_statistics(table, SETTINGS)["gaps"])) >= 5


WORDS = st.sampled_from(["", "scan", "failed", "missing", "nan", "inf", "1e999", "0", '"', "\n"])


@given(st.dictionaries(st.integers(0, SHEET.count(",")), WORDS | st.text(max_size=3), max_size=2))
def test_damaged_cells(path, changes):
    cells = [changes.get(position, cell) for position, cell in enumerate(SHEET.split(","))]
    path.write_text(",".join(cells), encoding="utf-8")
    assert_statistics_or_input_error(path)


@given(st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_damaged_parquet(path, share, damage):
    parquet = path.with_suffix(".parquet")
    pq.write_table(read(path, SHEET), parquet, compression="none")
    raw = parquet.read_bytes()
    position = int(share * len(raw))
    parquet.write_bytes(raw[:position] + damage + raw[position + len(damage) :])
    assert_statistics_or_input_error(parquet)
