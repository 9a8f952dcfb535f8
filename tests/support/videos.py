"""Real H.264 and HEVC videos, written through PyAV."""

from fractions import Fraction
from itertools import count

import pytest

_QUIET = {"libx265": "log-level=none:pools=none:frame-threads=1:", "libx264": "threads=1:"}
ITU_709, LIMITED, FULL = 1, 1, 2


def write_video(
    path,
    images,
    codec="libx264",
    *,
    stamps=None,
    coding="keyint=8:bframes=0",
    crf=8,
    matrix=ITU_709,
    levels=FULL,
    muxing=None,
    turn_deg=0,
):
    """Encodes (h, w, 3) RGB images, stamped in sixtieths of a second."""
    av = pytest.importorskip("av", reason="needs the extra `video`")
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"preset": "ultrafast", "crf": str(crf)}
    options[f"{codec[3:]}-params"] = f"{_QUIET.get(codec)}scenecut=0:{coding}"
    with av.open(str(path), "w", container_options=muxing or {}) as container:
        stream = container.add_stream(codec, 60, options if codec in _QUIET else {})
        stream.time_base = Fraction(1, 60)
        context = stream.codec_context
        context.colorspace, context.color_range = matrix, levels
        reformatter = av.video.reformatter.VideoReformatter()
        if turn_deg:
            stream.set_display_rotation(turn_deg)
        for image, stamp in zip(images, count() if stamps is None else stamps, strict=False):
            if not context.is_open:
                context.height, context.width = image.shape[:2]
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(image, "rgb24"),
                format="yuv420p",
                dst_colorspace="itu709" if matrix == ITU_709 else "itu601",
                dst_color_range=levels,
                threads=1,
            )
            frame.pts, frame.time_base = int(stamp), Fraction(1, 60)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
