"""One flipped byte in any kind of file is caught, and that file alone is named."""

import random

import pytest
from support.auditing import Audit, flipped, holding
from support.tiny_study import file_bytes

from objecttwin.base.errors import InputError
from objecttwin.formats.layout import Layout
from objecttwin.jobs.records import is_sealed, read_record

KINDS = {
    "raw depth": "captures/*/depth/*.png",
    "raw colour": "captures/*/color/*.png",
    "pose": "captures/*/poses/*.txt",
    "intrinsics": "captures/*/intrinsics.txt",
    "scan": "captures/*/objects/*.obj",
    "asset": "assets/*/*.glb",
    "listed asset": "other/*.gltf",
    "buffer": "other/*.bin",
    "material": "other/*.mtl",
    "texture": "other/*.png",
    "asset sheet": "other/sheet.csv",
    "instances sheet": "keep.csv",
    "split file": "split.txt",
    "frozen index": "results/frozen/*/*/scene.json",
    "frozen settings": "results/frozen/*/*/study.json",
    "frozen arrays": "results/frozen/*/*/*/*.npz",
    "frozen crop": "results/frozen/*/*/crops/*",
    "photograph": "results/frozen/*/*/photographs/*",
    "crop": "results/inputs/*/*/*.png",
    "contact sheet": "results/inputs/*/*.jpg",
    "manifest": "results/inputs/manifest.csv",
    "freeze record": "results/provenance/freeze/*/*.json",
    "score record": "results/provenance/score/*/*/*.json",
    "cell record": "results/provenance/cell/*/*.json",
    "inventory record": "results/provenance/inventory.json",
    "tables record": "results/provenance/tables.json",
    "store entry": "results/store/*/*/*/entry.json",
    "stored file": "results/store/*/*/*/files/**/*.*",
    "cell table": "results/cells/*/*/*.parquet",
    "cell twin": "results/cells/*/*/*.csv",
    "cell summary": "results/cells/*/*/summary.json",
    "table": "results/tables/*.parquet",
    "twin": "results/tables/*.csv",
    "summary": "results/summary.json",
}


def test_untouched_results_pass_and_are_left_alone(whole):
    def state():
        return {path: path.stat().st_mtime_ns for path in whole.folder.rglob("*")}

    before = state()
    Audit(whole.results, "--cell", "room/made", "--recompute", 1).passes()
    assert state() == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_flipped_byte_is_named(whole, kind):
    dice, files = random.Random(kind), sorted(whole.folder.glob(KINDS[kind]))
    for _ in range(2):
        path = dice.choice(files)
        with flipped(path, dice.randrange(path.stat().st_size), dice.randrange(8)):
            Audit(whole.results).names("altered", path)


def test_the_kinds_cover_every_result(whole):
    covered = {path for pattern in KINDS.values() for path in whole.folder.glob(pattern)}
    bookkeeping = ("work/", "store/users/")
    files = {whole.results / n for n in file_bytes(whole.results) if not n.startswith(bookkeeping)}
    assert files - covered == {whole.results / "inputs/room/instances.csv"}


def test_no_byte_of_a_record_escapes_its_seal(whole):
    data = (whole.results / "provenance/inventory.json").read_bytes()
    assert is_sealed(data)
    for position in range(len(data)):
        assert not is_sealed(data[:position] + bytes([data[position] ^ 32]) + data[position + 1 :])


@pytest.mark.parametrize(
    ("before", "kind", "told"),
    [
        (b"replicates: 20", "stale", "statistics.replicates was 200, and is now 201"),
        (b"per_m: 100", "stale", "domains.room.depth_units_per_m was 1000.0, and is now 1001.0"),
        (b"replicate", "altered", "replicater: unknown key"),
    ],
)
def test_a_flipped_setting_is_named(whole, before, kind, told):
    with flipped(whole.file, whole.file.read_bytes().index(before) + len(before)):
        assert told in Audit(whole.results).names(kind, whole.file).text


@pytest.mark.parametrize(
    "name",
    [
        "captures/b/depth/3.png",
        "assets/a/chair_1.glb",
        "other/wood.png",
        "other/sheet.csv",
        "keep.csv",
        "study.yaml",
        "results/frozen/room/a/scene.json",
        "results/provenance/score/room/a/made.json",
        "results/provenance/cell/room/made.json",
        "results/provenance/tables.json",
        "results/tables/gaps.parquet",
        "results/summary.json",
    ],
)
def test_a_lost_file_is_named(whole, name):
    with holding(whole.folder / name, None):
        Audit(whole.results).names("missing", whole.folder / name)


def test_every_fault_is_named_at_once(whole):
    paths = [whole.folder / "captures/a/poses/1.txt", whole.results / "tables/gaps.csv"]
    with flipped(paths[0], 5), flipped(paths[1], 5):
        Audit(whole.results).names("altered", *paths)


def test_a_record_in_anothers_place_is_named(whole):
    folder = whole.results / "provenance/freeze/room"
    with holding(folder / "a.json", (folder / "b.json").read_bytes()):
        Audit(whole.results).names("altered", folder / "a.json")


def test_a_run_does_not_build_on_a_damaged_record(whole):
    with (
        flipped(whole.results / "provenance/inventory.json", 200),
        pytest.raises(InputError, match=r"inventory\.json has been altered"),
    ):
        read_record(Layout(whole.results).provenance("inventory"))
