"""Files that users type, with aliases, or as a web page, a Mac or a spreadsheet leaves them."""

import pytest

from objecttwin.assets.sources import SheetAssets
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.captures.scenes import Scenes
from objecttwin.scene_bench.dataset import read_track
from objecttwin.stats.reading import read_instances
from objecttwin.study.loading import load_study

STUDY = "domains:\n  a: &a\n    format: bop\n    root: data\n"


def written(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("level", ["[{}]", "{{<<: [{}]}}"])
def test_nested_aliases_and_merges_are_refused(tmp_path, level):
    lines = [f"k{n + 1}: &k{n + 1} " + level.format(", ".join([f"*k{n}"] * 9)) for n in range(30)]
    with pytest.raises(InputError, match=r"study\.yaml: its aliases"):
        load_study(written(tmp_path / "study.yaml", "\n".join(["k0: &k0 {a: 1}", *lines])))


def test_an_alias_inside_itself_is_refused(tmp_path):
    with pytest.raises(InputError, match="its aliases"):
        load_study(written(tmp_path / "study.yaml", STUDY + "    up: &up [*up]\n"))


def test_ordinary_merges_are_read(tmp_path):
    text = STUDY + "  b: &b {<<: *a, split: val}\n  c: {<<: *b, up: z}\n"
    last = load_study(written(tmp_path / "study.yaml", text)).domains["c"]
    assert (last.root.name, last.split, last.up) == ("data", "val", (0, 0, 1))


@pytest.mark.parametrize("text", [f"```yaml\n{STUDY}```\n", STUDY.replace(" ", "\xa0")])
def test_a_study_copied_from_a_page_is_read(tmp_path, text):
    assert load_study(written(tmp_path / "study.yaml", text)).domains["a"].root == tmp_path / "data"


@pytest.mark.parametrize("typed", ["5.00E+01", "5E+01", "\uff15\uff10"])
def test_an_id_is_found_in_a_spreadsheets_other_forms(typed):
    assert Names(["000005", "000050"]).find(typed) == "000050"


def test_a_sheet_finds_a_file_whose_accent_is_stored_otherwise(tmp_path):
    (tmp_path / "data/test/1").mkdir(parents=True)
    domain = load_study(written(tmp_path / "study.yaml", STUDY)).domains["a"]
    (tmp_path / "caf\xe9.glb").touch()
    sheet = written(tmp_path / "a.csv", "scene,instance,path\n1,1,cafe\u0301.glb\n")
    assets = SheetAssets(sheet, ["a"], lambda name: Scenes(name, domain, tmp_path / "results"))
    assert (tmp_path / assets.listing("a", "1")["files"][0]).exists()


def test_a_table_may_store_one_accent_in_two_ways(tmp_path):
    text = (
        "domain,scene,instance,generator,endpoint,status,mask_iou,depth_l1_m,coverage\n"
        "a,caf\xe9,1,scan,scan,visible,1,0,1\na,cafe\u0301,1,g,anchor,visible,0.5,0.1,1\n"
    )
    assert read_instances(written(tmp_path / "a.csv", text))["scene"].to_pylist() == ["caf\xe9"] * 2


def test_a_manifest_may_have_a_macs_line_ends(tmp_path):
    (tmp_path / "gt").mkdir()
    manifest = written(tmp_path / "a.jsonl", '{"sample_id": "a"}\r{"sample_id": "b"}\r')
    assert [*read_track(tmp_path, manifest)] == ["a", "b"]
