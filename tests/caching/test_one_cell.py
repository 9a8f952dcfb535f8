import shutil

import pytest
from support.commands import objecttwin
from support.tiny_study import file_bytes

from objecttwin import InputError

pytestmark = pytest.mark.usefixtures("recalling")


def test_a_cell_runs_alone_and_gives_the_full_runs_bytes(tiny, tmp_path):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    room = tiny.content["domains"]["room"]
    tiny.content["domains"] = {"room": room | {"scenes": ["a"]}, "other": room}
    tiny.run()
    tiny.content["domains"]["other"] = room | {"root": "not/on/this/machine"}
    alone = objecttwin("run", tiny.save(), "--cell", "room/made", cwd=tmp_path)
    assert alone.returncode == 0, alone.stderr
    assert "made scores best" in alone.stdout
    cell = "cells/room/made"
    assert file_bytes(tmp_path / "results" / cell) == file_bytes(tiny.results / cell)
    written = file_bytes(tmp_path / "results")
    assert not [name for name in written if "other" in name or "box" in name or "tables" in name]


@pytest.fixture
def laptop(tiny, tmp_path):
    """The study after a full run, with only a copy of `frozen/` and the assets at hand."""
    tiny.content["protocol"] = {"views": 3, "occlusion": "others"}
    tiny.content["domains"]["room"]["scene_groups"] = {"a": "attic"}
    tiny.run()
    shutil.copytree(tiny.results / "frozen", tiny.folder / "copy")
    shutil.rmtree(tiny.folder / "captures")
    tiny.full_results, tiny.results = tiny.results, tmp_path / "laptop"
    tiny.content["domains"]["room"] = {"format": "frozen", "root": "copy/room"}
    del tiny.content["protocol"]
    tiny.recalls = False
    return tiny


@pytest.mark.parametrize("keys", [{}, {"root": "copy", "up": "z", "tolerance_m": 0.05}])
def test_frozen_scenes_give_the_same_bytes_without_the_capture(laptop, keys):
    laptop.content["domains"]["room"] |= keys
    laptop.run()
    for part in ("cells", "tables", "frozen", "inputs"):
        assert file_bytes(laptop.results / part) == file_bytes(laptop.full_results / part)


def test_frozen_scenes_can_be_scored_where_they_lie(laptop):
    laptop.results = laptop.full_results
    laptop.content["domains"]["room"]["root"] = "results/frozen/room"
    assert laptop.run().computed == set()
    assert laptop.run().started == []


def test_a_setting_that_freezing_has_settled_cannot_be_changed(laptop):
    laptop.content["protocol"] = {"views": 5}
    with pytest.raises(InputError, match="frozen with views: 3, but the study says 5"):
        laptop.run()
    laptop.content["domains"]["room"]["instances"] = "keep.csv"
    with pytest.raises(InputError, match="freezing has settled instances"):
        laptop.run()


@pytest.mark.parametrize("pattern", ["scene.json", "instances/*", "crops/*"])
def test_a_damaged_copy_is_named(laptop, pattern):
    path = min((laptop.folder / "copy" / "room" / "b").glob(pattern))
    path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(InputError, match=f"b/.*{path.name}: .*altered"):
        laptop.run()
