"""What a scene's frames alone tell of its conventions: the reading under which they agree."""

from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import is_plausible
from objecttwin.captures.carried_depth import LEAST_AGREEMENT, Overlap
from objecttwin.captures.ray_depth import bends_planes
from objecttwin.check.mistakes import DEPTH_ALONG, CameraSuspects, Mistake, Trial
from objecttwin.check.overlap import are_far_apart, measure_overlap, paired_places, shot_alone
from objecttwin.check.scene import Keys, Recording
from objecttwin.protocol.agreement import Samples

# The keys that must be right for any number to mean anything, and that no file states.
CONVENTIONS = ("pose_direction", "camera_axes", "depth_units_per_m", "pose_units_per_m")
_JOINT_KINDS = ("poses", "pose unit", "depth unit")
# By this share of its fit, one reading must lead another.
_CLEARLY = 0.06
# Units that differ by a common factor fit alike. The scene is then taken to be about this far.
_USUAL_DEPTH_M = 2
NO_SAMPLES = Samples(np.zeros((0, 0, 3)), np.zeros((0, 0, 3)))
# Places in `CameraSuspects.mistakes`, in rising order.
_Guess = tuple[int, ...]


class Verdict(NamedTuple):
    overlap: Overlap  # as the study reads the scene
    fault: str | None = None
    doubt: str | None = None  # why the frames cannot tell
    undecided: tuple[str, ...] = ()  # those of `CONVENTIONS` for which another value fits as well
    fix: "Reading | None" = None


class Reading(NamedTuple):
    names: list[str]  # of the mistakes that it undoes
    keys: Keys
    overlap: Overlap


def judge_frames(recording: Recording) -> Verdict:
    """Tests a scene from frame to frame, and looks for the usual mistakes."""
    undecided = tuple(key for key in CONVENTIONS if key in dict(recording.domain))
    if recording.is_rendered:
        return Verdict(Overlap(0, 0), None, "their depth is rendered from the scan", undecided)
    trials = _Trials(recording)
    declared, fault = trials.overlap(()), trials.fault
    best = trials.best()
    if doubt := trials.why_not_told(best):
        # What one depth image shows holds whatever the poses are.
        mended = trials.without_poses()
        fix = trials.reading(mended) if mended else None
        return Verdict(declared, trials.fault_of_depth, doubt, undecided, fix)
    if best and (fault or _leads(trials.overlap(best), declared)):
        fix = trials.reading(best)
        with suppress(InputError):  # the search ran on an imitation
            mended_trials = _Trials(recording.under(fix.keys))
            if not mended_trials.fault:
                fix = fix._replace(overlap=mended_trials.overlap(()))
                return Verdict(declared, fault, None, trials.undecided(best), fix)
    return Verdict(declared, fault, None, () if fault else trials.undecided(()))


def _leads(first: Overlap, second: Overlap) -> bool:
    return first.fit * (1 - _CLEARLY) > second.fit


class _Trials:
    """A few pairs of frames, on which guesses are tried."""

    def __init__(self, recording: Recording) -> None:
        frames = recording.all_frames
        self._places = paired_places(frames)
        places = self._places or [0, 0]
        shots = {at: shot_alone(frames[at]) for at in dict.fromkeys(places)}
        self._trial = Trial(NO_SAMPLES, [shots[at] for at in places])
        self._recording = recording
        stored = np.concatenate([one.depth.values[::7, ::7].ravel() for one in shots.values()])
        self._typical = float(np.median(stored[stored > 0])) if stored.any() else 0.0
        self._is_bent = bends_planes((one.depth, one.intrinsics) for one in shots.values())
        # Guesses share their beginnings. The one step that copies images always comes last.
        self._begun = cache(self._undone)
        self.overlap = cache(lambda guess: measure_overlap(self._undone(guess).shots))

    @cached_property
    def _mistakes(self) -> list[Mistake]:
        suspects = CameraSuspects(self._recording, self._places or [0, 0], self._trial)
        # With three frames, a pair holds an end, which has no neighbour to take a pose from.
        has_ends = 0 in self._places or not self._places
        return [one for one in suspects.mistakes if not (has_ends and one.kind == "offset")]

    def _undone(self, guess: _Guess) -> Trial:
        return self._mistakes[guess[-1]].undo(self._begun(guess[:-1])) if guess else self._trial

    def _of_kind(self, kind: str) -> list[_Guess]:
        return [(at,) for at, one in enumerate(self._mistakes) if one.kind == kind]

    def _keys(self, guess: _Guess) -> Keys:
        return {key: value for at in guess for key, value in self._mistakes[at].keys.items()}

    def _depth_m(self, guess: _Guess) -> float:
        """Gives the median depth under a guess."""
        declared = self._trial.shots[0].depth.units_per_m
        return self._typical / self._keys(guess).get("depth_units_per_m", declared)

    def _is_plausible(self, guess: _Guess) -> bool:
        return is_plausible(self._depth_m(guess))

    def _oddness(self, guess: _Guess) -> float:
        return abs(float(np.log(self._depth_m(guess) / _USUAL_DEPTH_M))) if self._typical else 0

    def reading(self, guess: _Guess) -> Reading:
        names = [self._mistakes[at].name for at in guess]
        return Reading(names, self._keys(guess), self.overlap(guess))

    @property
    def fault_of_depth(self) -> str | None:
        if not self._typical:
            return "the depth images hold no measurement"
        if not self._is_plausible(()):
            return f"the median depth is {self._depth_m(()):.3g} m, which no depth camera measures"
        if self._is_bent and self._recording.settings.min_agreement:
            return "the depth bends flat surfaces, as it does when `depth_along` is wrong"
        return None

    @property
    def fault(self) -> str | None:
        overlap = self.overlap(())
        if self.fault_of_depth or overlap.passes:
            return self.fault_of_depth
        if not overlap.is_shared:
            return "neighbouring frames show almost nothing in common"
        return f"frames agree {overlap.agreement:.3f} with each other, under {LEAST_AGREEMENT}"

    @cached_property
    def _known(self) -> _Guess:
        """Gives what the depth shows by itself, whatever the fit."""
        return self._of_kind(DEPTH_ALONG)[0] if self._is_bent else ()

    def without_poses(self) -> _Guess:
        """Guesses from the depth alone: its bend, and a unit in place of an absurd one."""
        units = [] if self._is_plausible(()) else self._of_kind("depth unit")
        # Metres and millimetres are the usual two.
        usual = [one for one in units if self._keys(one)["depth_units_per_m"] in (1, 1000)]
        return (*min(usual or units, key=self._oddness, default=()), *self._known)

    def _joint(self, others: _Guess) -> list[_Guess]:
        """Lists all readings of the poses and units: none shows until the others are right."""
        choices = product(*([(), *self._of_kind(kind)] for kind in _JOINT_KINDS))
        guesses = (tuple(sorted(sum(choice, others))) for choice in choices)
        return [guess for guess in guesses if self._is_plausible(guess)]

    def _first(self, guesses: list[_Guess]) -> _Guess:
        """Picks the best. One of more mistakes must fit clearly better, or be of a usual size."""
        best = max(map(self.overlap, guesses), key=lambda one: one.fit)
        alike = [guess for guess in guesses if not _leads(best, self.overlap(guess))]
        return min(
            alike, key=lambda one: (len(one), round(self._oddness(one)), -self.overlap(one).fit)
        )

    def best(self) -> _Guess:
        """Finds the reading under which the frames agree best."""
        if not (self._places and (joint := self._joint(self._known))):
            return ()
        best = self._first(joint)
        for kind in ("intrinsics", "offset"):
            more = [tuple(sorted((*best, *one))) for one in self._of_kind(kind)]
            if not self.overlap(best).passes:
                starts = (self._known + one for one in self._of_kind(kind))
                more += [guess for start in starts for guess in self._joint(start)]
            best = self._first([best, *more])
        return best

    def why_not_told(self, best: _Guess) -> str | None:
        """Says why the frames cannot tell a right reading from a wrong one, if they cannot."""
        if not self._places:
            return "there is only one frame"
        if not self._typical:
            return "no depth was measured"
        shots = self._undone(best).shots
        if not self.overlap(best).passes and are_far_apart(shots):
            return "even neighbouring frames look in quite different directions"
        still = measure_overlap([one._replace(camera_from_world=np.eye(4)[None]) for one in shots])
        if not still.passes or _leads(self.overlap(best), still):
            return None
        # The depth fits as well with no poses at all. So either they say the same, or they are
        # not the camera's.
        if not _leads(still, self.overlap(best)):
            return "the camera hardly moves"
        return "the view stands still while the poses move, as when they follow a moving object"

    def undecided(self, chosen: _Guess) -> tuple[str, ...]:
        """Lists the keys for which another value fits about as well as under this guess."""
        others = tuple(at for at in chosen if self._mistakes[at].kind not in _JOINT_KINDS)
        best, keys = self.overlap(chosen), self._keys(chosen)
        guesses = self._joint(others)
        rivals = [self._keys(one) for one in guesses if not _leads(best, self.overlap(one))]
        return tuple(k for k in CONVENTIONS if any(one.get(k) != keys.get(k) for one in rivals))
