"""What names an instance or chooses its rows is in the key under which a scene is stored."""

from support import layouts_room as room
from support.clicking import SCENE, true_ids, unlabelled
from support.layouts_files import put, put_image
from support.tiny_study import run_in_process

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout


def frozen_ids(folder, domain, scene):
    study = {"domains": {"d": domain}, "protocol": {"max_frames": 2}}
    run_in_process(put(folder / "study.yaml", study), folder / "results", "freeze", "d", scene)
    return [*SceneIndex(Layout(folder / "results").frozen("d", scene)).labels]


def test_a_renamed_folder_of_masks_outside_the_capture_renames_its_instance(tmp_path):
    domain = unlabelled(tmp_path) | {"masks": str(tmp_path / "masks/{instance}/*.png")}
    put_image(tmp_path / "masks/seat/0.png", true_ids(0) == room.LABELS.index("chair"))
    assert frozen_ids(tmp_path, domain, SCENE) == ["seat"]
    (tmp_path / "masks/seat").rename(tmp_path / "masks/chair")
    assert frozen_ids(tmp_path, domain, SCENE) == ["chair"]


def test_one_capture_under_another_name_takes_that_names_rows(tmp_path):
    header = "scene,instance,x,y,z,size_x,size_y,size_z"
    rows = [f"{scene},{scene}_chair,-0.5,-0.3,0.43,0.6,0.66,0.9" for scene in "ab"]
    sheet = put(tmp_path / "boxes.csv", "\n".join([header, *rows]))
    domain, folder = unlabelled(tmp_path) | {"boxes": str(sheet)}, tmp_path / "captures" / SCENE
    for scene in "ab":
        folder = folder.rename(tmp_path / scene)
        assert frozen_ids(tmp_path, domain | {"root": str(folder)}, scene) == [f"{scene}_chair"]
