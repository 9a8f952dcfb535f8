"""What is taken for a model or a scene, and what is said of the rest."""

import pytest

from objecttwin.base.errors import InputError
from objecttwin.scene_bench import dataset


def test_the_manifests_are_no_model(tmp_path):
    for name in ("gt", "manifests", "ours"):
        (tmp_path / name).mkdir()
    assert dataset.models_in(tmp_path, ()) == ["ours"]
    assert dataset.models_in(tmp_path, ["manifests"]) == ["manifests"]


@pytest.mark.parametrize(
    ("file", "told"),
    [
        ("a/scene.FBX", "scene.FBX is not read: export it"),
        ("a/scene.zip", "Unpack scene.zip"),
        ("a.tar.gz", "Unpack a.tar.gz"),
        ("a/scene.png", r"or scene\.blend\.$"),
    ],
)
def test_a_scene_of_another_kind_is_named(tmp_path, file, told):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    with pytest.raises(InputError, match=told):
        dataset.scene_in(tmp_path / "a")


@pytest.mark.parametrize("typed", ["data", "data.zip"])
def test_zipped_data_is_to_be_unpacked(tmp_path, typed):
    (tmp_path / "data.zip").touch()
    with pytest.raises(InputError, match=r"data\.zip: is an archive"):
        dataset.folders_in(tmp_path / typed)
