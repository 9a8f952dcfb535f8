"""One file for several instances: a whole scene is refused, and a stand-in is scored."""

import pytest
import trimesh
from support.checking import check, write_study
from support.tiny_study import TinyStudy, block, furniture, write_asset

from objecttwin import InputError

pytestmark = pytest.mark.usefixtures("recalling", "no_colour_fit")
FLOOR = block((6, 6, 0.02), (0, 0, -0.01))
WALL = block((6, 0.1, 2), (0, 3, 1))


@pytest.fixture
def study(tmp_path):
    return TinyStudy(tmp_path / "study", "a")


@pytest.mark.parametrize(
    ("more", "assets", "why"),
    [
        ([], "{scene}.glb", "2 objects that stand apart"),
        ([FLOOR], "sheet.csv", "2 objects that stand apart"),
        ([FLOOR, WALL], "a.glb", "2 of them where they stand"),
    ],
)
def test_a_whole_scene_is_refused(study, more, assets, why):
    write_asset(study.folder / "a.glb", trimesh.util.concatenate([*furniture().values(), *more]))
    (study.folder / "sheet.csv").write_text("scene,instance,path\na,chair_1,a.glb\na,crate_1,a.glb")
    study.content["generators"]["made"]["assets"] = assets
    with pytest.raises(InputError, match=f"a.glb is a whole scene .it holds {why}") as raised:
        study.run()
    result = check(write_study(study.file, study.content))
    assert result.exit_code == 1 and str(raised.value) in result.stdout


@pytest.mark.parametrize("assets", ["a.glb", "{scene}.glb"])
def test_one_stand_in_may_serve_every_instance(study, assets):
    write_asset(study.folder / "a.glb", block((3, 3, 3), (0, 0, 0)))  # it encloses them all
    study.content["generators"]["made"]["assets"] = assets
    study.run()
    is_doubted = "{scene}" in assets
    assert ("a.glb is scored as each" in (study.results / "summary.json").read_text()) == is_doubted
    said = check(write_study(study.file, study.content)).stdout
    assert f"Warnings: {int(is_doubted)}." in said
    assert [row["status"] for row in study.table("instances", endpoint="anchor")] == ["visible"] * 2


def test_a_file_named_for_a_label_may_hold_several_pieces(study):
    objects = study.folder / "captures/a/objects"
    (objects / "crate_1.obj").rename(objects / "chair_2.obj")
    write_asset(study.folder / "chair.glb", trimesh.util.concatenate([*furniture().values()]))
    study.content["generators"]["made"]["assets"] = "{label}.glb"
    study.run()
    assert [row["status"] for row in study.table("instances", endpoint="anchor")] == ["visible"] * 2


@pytest.mark.parametrize("folder", ["meshes", "meshes.zip"])
def test_a_zipped_folder_is_to_be_unpacked(study, folder):
    (study.folder / "meshes.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    study.content["generators"]["made"]["assets"] = f"{folder}/{{scene}}/{{instance}}.glb"
    told = "meshes.zip is an archive: unpack it"
    with pytest.raises(InputError, match=told):
        study.run()
    assert told in check(write_study(study.file, study.content)).stdout
