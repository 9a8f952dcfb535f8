import errno
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from support.tiny_study import TinyStudy, file_bytes

from objecttwin.cli import main
from objecttwin.jobs.store import Recipe, Store

pytestmark = pytest.mark.usefixtures("recalling")
CODE = {"sha256": "0", "libraries": {}}
RECIPE = Recipe("step", CODE, {"width": 640, "height": 480}, {"pred": "a", "truth": "b"})


def write_answer(folder):
    (folder / "answer").write_text("42")


def never(folder):
    pytest.fail("computed again")


def test_swapped_settings_or_inputs_have_other_keys():
    swapped_settings = Recipe("step", CODE, {"width": 480, "height": 640}, RECIPE.inputs)
    swapped_inputs = Recipe("step", CODE, RECIPE.settings, {"pred": "b", "truth": "a"})
    reordered = Recipe("step", CODE, {"height": 480, "width": 640}, RECIPE.inputs)
    assert len({RECIPE.key, swapped_settings.key, swapped_inputs.key}) == 3
    assert reordered.key == RECIPE.key


@pytest.mark.parametrize(
    "damage",
    [
        lambda files: (files / "answer").write_text("43"),
        lambda files: (files / "answer").unlink(),
        lambda files: (files / "extra").touch(),
        lambda files: (files.parent / "entry.json").write_text(""),
        shutil.rmtree,
    ],
)
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    damage(Store(tmp_path).fetch(RECIPE, write_answer, "").folder)
    Store(tmp_path).fetch(RECIPE, write_answer, "")
    assert file_bytes(Store(tmp_path).fetch(RECIPE, never, "").folder) == {"answer": b"42"}


def test_a_full_disk_leaves_nothing(tmp_path):
    def run_out_of_room(folder):
        (folder / "answer").write_text("4")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        Store(tmp_path).fetch(RECIPE, run_out_of_room, "")
    assert file_bytes(tmp_path) == {}


def test_jobs_that_race_for_one_entry_all_get_it_whole(tmp_path):
    together = threading.Barrier(8)

    def compute(folder):
        write_answer(folder)
        together.wait(30)

    with ThreadPoolExecutor(8) as pool:
        entries = list(pool.map(lambda _: Store(tmp_path).fetch(RECIPE, compute, ""), range(8)))
    assert [file_bytes(entry.folder) for entry in entries] == [{"answer": b"42"}] * 8
    assert len(file_bytes(tmp_path)) == 2


def test_published_files_that_are_lost_or_altered_are_restored(tiny):
    tiny.run()
    before = file_bytes(tiny.results / "frozen") | file_bytes(tiny.results / "inputs")
    shutil.rmtree(tiny.results / "frozen" / "room" / "a")
    (tiny.results / "inputs" / "room" / "b" / "chair_1.png").write_bytes(b"")
    assert tiny.run().computed == set()
    assert file_bytes(tiny.results / "frozen") | file_bytes(tiny.results / "inputs") == before


def store_command(*arguments):
    result = CliRunner().invoke(main, ["store", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.output


def test_studies_share_a_store_and_pruning_keeps_what_either_uses(tiny, tmp_path):
    store = tmp_path / "shared"
    first = tiny.run(store=store).computed
    other = TinyStudy(tmp_path / "other")
    other.content["protocol"] = {"views": 2}
    dropped = other.run(store=store)
    assert len(dropped.computed) == len(first)
    other.content["protocol"] = {}
    other.content["generators"]["box"] = {"baseline": "box"}
    assert all("box" in what for what in other.run(store=store).computed - {"tables"})
    (store / "notes.txt").write_text("not ours to remove")
    before = file_bytes(store)

    assert "--prune removes" in store_command(tiny.results, "--store", store)
    assert file_bytes(store) == before
    pruned = store_command(tiny.results, "--store", store, "--prune")
    assert f"Removed {len(dropped.computed) + len(dropped.tested)} entries" in pruned
    assert (store / "notes.txt").exists()
    for study in (tiny, other):
        shutil.rmtree(study.results)
        assert study.run(store=store).computed == set()


def test_pruning_a_moved_results_folder_keeps_its_own_store(tiny, tmp_path):
    tiny.run()
    shutil.move(tiny.results, tmp_path / "moved")
    assert "Removed 0 entries" in store_command(tmp_path / "moved", "--prune")


def test_an_entry_computed_again_has_the_same_record(tmp_path):
    """Audits hash it, and another study may compute it again, on another day and host."""
    folder = Store(tmp_path).fetch(RECIPE, write_answer, "").folder
    record = json.loads((folder.parent / "entry.json").read_bytes())
    assert record.keys() == {"format_version", "key", "recipe", "outputs"}


def test_pruning_drops_what_has_left_the_study_and_keeps_an_unfinished_runs_work(tiny):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    tiny.run()
    del tiny.content["generators"]["box"]
    tiny.content["domains"]["room"]["scenes"] = ["a"]
    tiny.run()
    tiny.content["generators"]["hull"] = {"baseline": "hull"}
    tiny.run("score", "room", "a", "hull")
    shutil.rmtree(tiny.results / "work")
    store_command(tiny.results, "--prune")
    assert len(list(tiny.results.glob("store/freeze/*/*"))) == 1
    assert len(list(tiny.results.glob("store/score/*/*"))) == 2 * len(["scan", "made", "hull"])
    assert tiny.run().computed == {"cell room/hull", "tables"}
