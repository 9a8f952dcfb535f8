"""Testing a scene whose depth is rendered. That fits the scan anyhow, so only colour can tell."""

from contextlib import suppress
from typing import NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.check.color import find_color_fix
from objecttwin.check.conventions import NO_SAMPLES
from objecttwin.check.mistakes import CameraSuspects, Mistake, Suspects, Trial
from objecttwin.check.overlap import shot_alone
from objecttwin.check.registration import edge_contrast
from objecttwin.check.scene import Keys, Recording, Scene

# Mistakes in the depth's own keys, which rendering does not read.
_MOOT = ("depth unit", "depth along")
# In contrast. A fused scan's ragged outlines reach little more than the first.
_GOOD, _CLEARLY = 1.2, 0.15


class Likeness(NamedTuple):
    """How the scan's outlines fall on the photographs' edges."""

    contrast: float | None  # 1 by chance; None where too few outlines are in view
    cause: str | None = None  # of a poor fit
    keys: Keys | None = None  # that mend it

    @property
    def is_good(self) -> bool:
        return (self.contrast or 0) > _GOOD


def judge_photographs(recording: Recording) -> Likeness:
    """Measures the fit and, if it is poor, reads the scene again under each usual mistake."""
    stated = None if recording.color_fault else edge_contrast(recording.frames)
    if not (recording.color_fault or Likeness(stated).is_good):
        tried = []
        for mistake in _suspects(recording):
            with suppress(InputError):
                frames = Recording.under(recording, mistake.keys).frames
                tried.append((edge_contrast(frames) or 0, mistake))
        contrast, best = max(tried, key=lambda one: one[0], default=(0, None))
        if best and contrast > max(_GOOD, (stated or 0) + _CLEARLY):
            return Likeness(stated, best.name, best.keys)
    return Likeness(stated, *find_color_fix(recording.frames, recording.domain) or ())


def _suspects(recording: Recording) -> list[Mistake]:
    if isinstance(recording, Scene):
        mistakes = Suspects(recording).mistakes
    else:
        trial = Trial(NO_SAMPLES, [shot_alone(recording.all_frames[0])])
        mistakes = CameraSuspects(recording, [0], trial).mistakes
    return [one for one in mistakes if one.common and one.kind not in _MOOT]
