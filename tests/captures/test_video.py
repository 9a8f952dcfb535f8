"""A video's frame n is the nth that was recorded, however it is coded, stamped and read."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.videos import FULL, ITU_709, LIMITED, write_video

from objecttwin.base.errors import InputError
from objecttwin.captures.files import video as video_module
from objecttwin.captures.files.video import Video

av = pytest.importorskip("av", reason="needs the extra `video`")
COUNT = 30
REORDERED = "keyint=8:bframes=3:b-adapt=0:open-gop=1"
ITU_601 = 6


def numbered(count=COUNT):
    """Gives images whose stripes spell their number in binary."""
    bits = (np.arange(count)[:, None] >> np.arange(8) & 1).astype(np.uint8) * 255
    return np.broadcast_to(bits.repeat(8, 1)[:, None, :, None], (count, 32, 64, 3)).copy()


def number_on(image):
    return int(((image[16, 4::8, 0] > 127) << np.arange(8)).sum())


def numbers_in(path):
    video = Video(path)
    shuffled = np.random.default_rng(0).permutation(len(video))
    found = {index: number_on(video.read(index)) for index in shuffled}
    in_turn = [number_on(video.read(index)) for index in range(len(video))]
    assert in_turn == [found[index] for index in range(len(video))]
    return in_turn


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_frames_come_in_presentation_order_at_an_uneven_rate(tmp_path, codec, name):
    stamps = np.cumsum(np.random.default_rng(1).integers(1, 9, COUNT))
    path = write_video(tmp_path / name, numbered(), codec, stamps=stamps, coding=REORDERED)
    assert Video(path).shape == (32, 64)
    assert numbers_in(path) == [*range(COUNT)]


def test_an_avi_is_read_unless_it_hides_its_order(tmp_path):
    with pytest.raises(InputError, match="in which order"):
        Video(write_video(tmp_path / "b.avi", numbered(), coding=REORDERED))
    assert numbers_in(write_video(tmp_path / "a.avi", numbered(), "mpeg4")) == [*range(COUNT)]


@pytest.mark.parametrize("coding", [REORDERED, "keyint=1"])
def test_a_first_frame_before_time_zero_is_kept_though_ffmpeg_drops_it(tmp_path, coding):
    path = write_video(
        tmp_path / "a.mp4", numbered(), "libx265", stamps=range(-1, 99), coding=coding
    )
    with av.open(str(path)) as container:
        assert number_on(next(container.decode()).to_ndarray(format="rgb24")) == 1
    assert numbers_in(path) == [*range(COUNT)]


def test_frames_that_an_edit_list_trims_away_do_not_count(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(), stamps=range(-11, 99), coding=REORDERED)
    assert numbers_in(path) == [*range(11, COUNT)]


def test_only_the_frames_since_a_key_frame_are_decoded(tmp_path, monkeypatch):
    video, decoded = Video(write_video(tmp_path / "a.mkv", numbered())), []
    frames_from = video_module._frames_from
    monkeypatch.setattr(
        video_module,
        "_frames_from",
        lambda *given: (decoded.append(frame.pts) or frame for frame in frames_from(*given)),
    )
    assert [number_on(video.read(index)) for index in (18, 20, 9, 25)] == [18, 20, 9, 25]
    assert decoded == [16, 17, 18, 19, 20, 8, 9, 24, 25]


def test_threads_share_a_video(tmp_path):
    video = Video(write_video(tmp_path / "a.mp4", numbered(), coding=REORDERED))
    with ThreadPoolExecutor(4) as pool:
        assert [*map(number_on, pool.map(video.read, range(COUNT)))] == [*range(COUNT)]


@pytest.mark.parametrize("levels", [LIMITED, FULL])
@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [(ITU_709, 0.2126, 0.0722), (ITU_601, 0.299, 0.114)]
)
def test_colour_follows_the_stated_range_and_matrix(tmp_path, matrix, red, blue, levels):
    rgb = np.array([210, 60, 30], np.uint8)
    path = write_video(
        tmp_path / "a.mp4", [np.tile(rgb, (32, 64, 1))], matrix=matrix, levels=levels, turn_deg=90
    )
    luma = np.dot([red, 1 - red - blue, blue], rgb)
    with av.open(str(path)) as container:
        frame = next(container.decode())
        assert frame.rotation == 90
        stored = bytes(frame.planes[0])[0]
    assert stored == pytest.approx(luma if levels == FULL else 16 + luma * 219 / 255, abs=1.5)
    image = Video(path).read(0)
    assert image.shape == (32, 64, 3)
    assert np.abs(image.astype(int) - rgb).max() <= 2


@pytest.mark.parametrize(
    ("name", "muxing"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
def test_a_video_that_is_cut_short_is_named(tmp_path, name, muxing):
    noise = np.random.default_rng(0).integers(0, 255, (9, 32, 64, 3), np.uint8)
    path = write_video(tmp_path / name, noise, muxing=muxing)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=f"{name}: .*cut short"):
        Video(path)


def test_damage_is_not_painted_over(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (16, 32, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", noise)
    with av.open(str(path)) as container:
        at = container.streams.video[0].index_entries[3].pos + 200
    content = path.read_bytes()
    path.write_bytes(content[:at] + bytes(300) + content[at + 300 :])
    video = Video(path)
    with pytest.raises(InputError, match=r"a\.mp4: is damaged"):
        video.read(5)
    assert video.read(9).shape == (32, 64, 3)


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "is empty"), (b"version https://git-lfs.x", "git lfs pull"), (b"text", "not begin as")],
)
def test_what_is_no_video_is_named(tmp_path, content, said):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=said):
        Video(tmp_path / "a.mp4")


def test_an_absent_extra_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(video_module, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r'pip install "\.\[video\]"'):
        Video(tmp_path / "a.mp4")
