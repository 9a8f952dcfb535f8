"""The agreement test on scenes whose answer is known, and its place in freezing."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.checking import change_depth
from support.tiny_study import furniture, write_scene

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame, Instance
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.agreement import FRAMES, scene_agreement

# A square metre at 2 m covers columns and rows 50 to 149.
INTRINSICS = np.array([[200, 0, 99.5], [0, 200, 99.5], [0, 0, 1]])
CORNERS = np.array([[-0.5, -0.5, 2], [0.5, -0.5, 2], [0.5, 0.5, 2], [-0.5, 0.5, 2]])
AWAY = np.diag([-1.0, 1, -1, 1])


def square(vertices=CORNERS):
    return Instance("square", "square", Mesh(vertices, [[0, 1, 2], [0, 2, 3]]))


def frame(*bands, pose=None, number=0, reads=None):
    """Depth in upright bands, each (share of the square's width, metres), before a far wall."""
    depth, left = np.full((200, 200), 4, np.float32), 50
    for share, metres in bands:
        depth[:, left : (left := left + round(100 * share))] = metres

    def read():
        if reads is not None:
            reads.append(number)
        return DepthImage(depth, 1)

    return Frame(number, np.eye(4) if pose is None else pose, INTRINSICS, None, (), read, None)


def agreement(frames, instances=None):
    return scene_agreement(instances or [square()], frames, 0.05, Protocol())


@pytest.mark.parametrize(
    ("bands", "share", "seen", "passes"),
    [
        ([(1, 2.04)], 1, 1, True),
        ([(1, 2.06)], 0, 0, False),
        ([(0.2, 2), (0.8, 1)], 1, 0.2, True),  # hidden
        ([(0.2, 2), (0.8, 0)], 1, 1, True),  # not measured
        ([(0.5, 2), (0.5, 3)], 0.5, 0.5, False),  # seen through
        ([(0.4, 2), (0.1, 3), (0.5, 1)], 0.8, 0.4, True),
        ([(0.05, 2), (0.95, 1.9)], 1, 0.05, False),  # all but a sliver is behind the depth
        ([(1, 1.9)], 0, 0, False),
        ([(1, 0)], 0, 0, False),
    ],
)
def test_shares_of_a_square(bands, share, seen, passes):
    found = agreement([frame(*bands)])
    assert (found.share, found.seen_share) == pytest.approx((share, seen), abs=0.04)
    assert (found.fault(Protocol()) is None) == passes


def test_a_scan_out_of_view_or_shrunk_to_a_speck_fails():
    speck = square((CORNERS - (0, 0, 2)) / 1000 + (0, 0, 2))
    for found in (agreement([frame((1, 2), pose=AWAY)]), agreement([frame((1, 2))], [speck])):
        assert "out of view, a speck" in found.fault(Protocol())


def test_an_instance_that_is_never_seen_does_not_count():
    found = agreement([frame((1, 2))], [square(), square(CORNERS * 1.5), square(-CORNERS)])
    assert (found.share, found.tested) == (1, 1)


def test_a_passing_scene_reads_few_frames():
    reads = []
    assert agreement([frame((1, 2), number=i, reads=reads) for i in range(100)]).share == 1
    assert len(reads) == FRAMES


def test_a_scan_that_the_few_frames_miss_is_not_refused():
    frames = [frame((1, 2), pose=None if i == 1 else AWAY, number=i) for i in range(100)]
    assert agreement(frames).share == 1


def stored(tiny, scene):
    return json.loads((tiny.results / "frozen/room" / scene / "scene.json").read_text())[
        "agreement"
    ]


def test_the_stored_figures_are_the_same_in_any_world(tiny):
    moved = np.eye(4)
    moved[:3, :3], moved[:3, 3] = Rotation.from_rotvec([1, 2, 3]).as_matrix(), (500, -70, 9)
    write_scene(tiny.folder / "captures" / "b", furniture(0), new_from_world=moved)
    tiny.run("inventory")
    assert stored(tiny, "a") == stored(tiny, "b")
    assert stored(tiny, "a")["share"] > 0.95
    assert (stored(tiny, "a")["instances"], stored(tiny, "a")["frames"]) == (2, 8)


def test_freezing_refuses_unless_the_study_lowers_the_bar(tiny):
    change_depth((tiny.folder / "captures/a/depth").iterdir(), lambda depth: depth * 1.05)
    with pytest.raises(InputError, match=r"agreement 0\.\d+, under the 0\.7.*`objecttwin check`"):
        tiny.run("freeze", "room", "a")
    assert not (tiny.results / "frozen/room/a").exists()
    tiny.content["protocol"] = {"min_agreement": 0.1}
    tiny.run("freeze", "room", "a")
    assert 0.1 < stored(tiny, "a")["share"] < 0.7
