"""2D masks, in each layout, are lifted to the things that they were cast from."""

import numpy as np
import pytest
from PIL import Image
from support import layouts_room as room
from support.clicking import SCENE, overlap, true_ids, unlabelled
from support.layouts import as_domain, open_only
from support.layouts_files import put, put_image

from objecttwin import captures
from objecttwin.base.errors import InputError

SOME_FRAMES = [0, 2, 4, 6, 8, 10]
NUMBERS = {label: room.LABELS.index(label) for label in room.OBJECTS}


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    return unlabelled(tmp_path_factory.mktemp("unlabelled"))


def object_ids(frame, shape=room.SHAPE):
    return np.where((ids := true_ids(frame, shape)) >= 2, ids, 0).astype(np.uint8)


def found(domain, pattern, **keys):
    scan = open_only(domain, masks=str(pattern), **keys).read_scan()
    return {one.id: one for one in scan.instances}


def assert_is(instance, label):
    pure, whole = overlap(instance.mesh, label)
    # The jar takes the few triangles of the bench that it hides.
    assert (pure > 0.9, whole > 0.85, instance.left_out) == (True, True, None), (pure, whole)


def palette(ids):
    image = Image.fromarray(ids)
    image.putpalette([0, 0, 0] + [128, 128, 0] * 255)  # one colour, so only indices tell
    return image


@pytest.mark.parametrize(
    ("shape", "image_of", "times"),
    [
        ((240, 320), palette, 1),
        (room.SHAPE, lambda ids: Image.fromarray(ids.astype(np.uint16) * 1000), 1000),
        (room.SHAPE, lambda ids: Image.fromarray(np.dstack([0 * ids, 0 * ids, ids])), 1),
    ],
)
def test_an_id_images_values_are_the_instances(domain, tmp_path, shape, image_of, times):
    for frame in SOME_FRAMES:
        image_of(object_ids(frame, shape)).save(tmp_path / f"{frame:06}_segs.png")
    instances = found(domain, tmp_path / "*.png")
    assert [*instances] == [str(number * times) for number in NUMBERS.values()]
    for label, number in NUMBERS.items():
        assert_is(one := instances[str(number * times)], label)
        assert np.array_equal(one.mask_in(2), true_ids(2, shape) == number)
        assert one.mask_in(1) is None


@pytest.mark.parametrize("pattern", ["{instance}/*.png", "*_{instance}.png"])
def test_an_objects_own_masks_may_overlap_anothers(domain, tmp_path, pattern):
    for frame in SOME_FRAMES:
        ids = true_ids(frame)
        cut_out = np.dstack([room.color(frame), (ids == 4) * np.uint8(255)])
        images = {"bench_1": np.isin(ids, [2, 3]).astype(np.uint8), "jar_1": ids == 3}
        for name, image in (images | {"chair_2": cut_out}).items():
            put_image(tmp_path / pattern.format(instance=name).replace("*", str(frame)), image)
    instances = found(domain, tmp_path / pattern)
    assert [*instances] == ["jar_1", "bench_1", "chair_2"]
    for instance in instances.values():
        assert_is(instance, instance.label)


def test_masks_are_named_for_the_colour_images_when_paired_by_time(written, domain, tmp_path):
    tum = written("frames_tum") | {"mesh": f"{domain['root']}/*/room.ply"}
    colours = sorted((as_domain(tum).root / SCENE / "color").iterdir())
    for frame in SOME_FRAMES:
        put_image(tmp_path / colours[frame].name, object_ids(frame))
    assert_is(found(tum, tmp_path / "*.png")["4"], "chair")


def test_a_data_set_takes_masks_too(written, tmp_path):
    for frame in SOME_FRAMES:
        put_image(tmp_path / f"{frame}.png", object_ids(frame))
    assert_is(found(written("scannet_sens"), tmp_path / "*.png")["4"], "chair")


def test_bad_masks_are_named_and_the_others_go_on(domain, tmp_path):
    for frame in SOME_FRAMES:
        put_image(tmp_path / f"chair/{frame}.png", true_ids(frame) == 4)
    put_image(stray := tmp_path / "chair/77.png", true_ids(0) == 4)
    put_image(square := tmp_path / "chair/1.png", np.ones((50, 50), bool))
    damaged = put(tmp_path / "chair/5.png", "not an image")
    put_image(empty := tmp_path / "ghost/0.png", np.zeros(room.SHAPE, bool))
    pattern = str(tmp_path / "{instance}/*.png")
    capture = open_only(domain, masks=pattern)
    scan = capture.read_scan()
    chair, ghost = scan.instances
    assert_is(chair, "chair")
    assert ghost.left_out.startswith(f"{empty}: ")
    told = [note.partition(": ")[0] for note in (*capture.notes[-1:], *scan.notes)]
    assert told == [*map(str, (stray, square, damaged, empty))]
    assert {square, damaged, empty} <= {source.path for source in capture.sources}
    assert stray in captures.watched_paths(as_domain(domain, masks=pattern), SCENE)


@pytest.mark.parametrize(("fault", "is_told"), [("off", False), ("order", True), ("ids", True)])
def test_masks_that_disagree_between_frames_are_told(domain, tmp_path, fault, is_told):
    for at, frame in enumerate([0, 4, 8]):
        ids = np.roll(object_ids(frame), 2 * (at - 1), axis=1)
        ids = np.where(ids, (ids + at) % 3 + 1, 0).astype(np.uint8) if fault == "ids" else ids
        put_image(tmp_path / f"{at if fault == 'order' else frame}.png", ids)
    notes = open_only(domain, masks=str(tmp_path / "*.png")).read_scan().notes
    assert any("from frame to frame" in note for note in notes) == is_told


def test_masks_of_no_frame_at_all_are_refused(domain, tmp_path):
    put_image(tmp_path / "77.png", object_ids(0))
    with pytest.raises(InputError, match=r"77\.png: matches no posed frame.*from 0 to 11"):
        found(domain, tmp_path / "*.png")
