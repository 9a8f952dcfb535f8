"""Settling a draft's conventions, up and colour, by the tests that `check` makes."""

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures import reader_of
from objecttwin.captures.capture import evenly_spaced
from objecttwin.captures.deriving.vertical import NoVertical
from objecttwin.captures.labels import NoInstances
from objecttwin.captures.scale import NoScale, how_to_scale
from objecttwin.check.color import find_color_fix
from objecttwin.check.conventions import CONVENTIONS, Verdict, judge_frames
from objecttwin.check.diagnosis import find_geometry_fix
from objecttwin.check.scene import ANY_UP, Recording, Scene
from objecttwin.formats.fields import AUTO, axis_text
from objecttwin.formats.settings import Protocol
from objecttwin.init.draft import Draft
from objecttwin.protocol.level import tilt_of_depth

# What a test that passes also confirms.
_CONFIRMED = ("poses", "pair_by", "depth", "intrinsics")
# A capture from nearer than this is of a tabletop, which BOP's tolerance suits.
_NEAR_M, _NEAR_TOLERANCE_M = 1.2, 0.015


def calibrate(draft: Draft, scenes: list[str]) -> str:
    """Settles what it can on the first of these scenes that tells, and gives that scene."""
    verdicts: dict[str, Verdict] = {}
    errors = []
    for scene in scenes:
        try:
            verdict = verdicts[scene] = judge_frames(_recording(draft, scene))
        except InputError as error:
            errors.append(error)
        else:
            if not (verdict.undecided or (verdict.fault and not verdict.fix)):
                break
    if not verdicts:
        draft.doubts["root"] = f"its frames cannot be read yet. {errors[0]}"
        leave_untested(draft, "the frames cannot be read")
        return scenes[0]
    scene = min(verdicts, key=lambda one: len(_open_keys(verdicts[one])))
    _settle_conventions(draft, scene, verdicts[scene])
    _settle_up(draft, scene)
    _settle_color(draft, scene)
    _doubt_tolerance(draft, scene)
    _ask_for_scale(draft, scene)
    return scene


def leave_untested(draft: Draft, why: str) -> None:
    """Marks the conventions of a capture whose frames cannot be read yet."""
    for key in CONVENTIONS:
        if key in draft.keys:
            draft.doubts[key] = f"not tested, as {why}. `objecttwin check` will test it"


def _recording(draft: Draft, scene: str) -> Recording:
    return Recording(draft.domain(), scene, Protocol())


def _open_keys(verdict: Verdict) -> tuple[str, ...]:
    return CONVENTIONS if verdict.fault and not verdict.fix else verdict.undecided


def _settle_conventions(draft: Draft, scene: str, verdict: Verdict) -> None:
    draft.keys |= verdict.fix.keys if verdict.fix else {}
    # A format that has its own conventions keeps them, unless the frames speak against them.
    open_keys = [key for key in _open_keys(verdict) if key in draft.keys]
    why = verdict.doubt or (None if verdict.fix else verdict.fault)
    is_confirmed = not why
    if why and verdict.fault and not open_keys:
        draft.doubts["format"] = f"{verdict.fault}. Run `objecttwin check`"
    if scanned := _test_scans(draft, scene):
        open_keys, is_confirmed = [], True
        draft.doubts.pop("format", None)
    for key in open_keys:
        draft.doubts[key] = f"a guess, as {why or 'another value fits the frames as well'}"
    if is_confirmed:
        # Of two files that both fit, either will do; but which poses were meant is not known.
        for key in _CONFIRMED:
            if not draft.doubts.get(key, "").startswith("there is also"):
                draft.doubts.pop(key, None)
        overlap = verdict.fix.overlap if verdict.fix else verdict.overlap
        found = scanned or f"its frames agree {overlap.agreement:.2f} with each other"
        draft.remarks["format"] = f"Tested on the scene {scene}: {found}"


def _test_scans(draft: Draft, scene: str) -> str | None:
    """Tests the format's own scans against the depth, and says how well they fit if they do."""
    try:
        scanned = Scene(draft.domain(**ANY_UP), scene, None, Protocol())
    except (NoInstances, NoScale):
        return None
    except InputError as error:
        draft.doubts["root"] = f"the scans were not tested. {error}"
        return None
    if not scanned.instances or scanned.is_rendered:
        return None
    if fix := find_geometry_fix(scanned):
        draft.keys |= fix.keys
    elif scanned.depth_fault:
        draft.doubts["root"] = f"the scans do not fit the depth: {scanned.depth_fault}"
        return None
    return f"its scans agree {(fix or scanned).agreement.share:.2f} with its depth"


def _settle_up(draft: Draft, scene: str) -> None:
    """Keeps a format's own up unless the floor is tilted under it. Otherwise it is `auto`."""
    domain = draft.domain()
    if domain.up is None:  # the format fits its own
        return
    if domain.up != AUTO:
        reader = reader_of(domain, scene).guessing()
        if not tilt_of_depth(reader.stream.frames, reader.up):
            return
        draft.keys["up"] = AUTO
    try:
        up = reader_of(draft.domain(), scene).guessing().up
    except NoVertical as error:
        draft.doubts["up"] = (
            f"`auto` will refuse {scene}, as {error.why}. Give the world's up, such as z or "
            "[0, -1, 0]"
        )
    else:
        found = axis_text(up, 0.01)
        draft.remarks["up"] = f"Found in each scene from its floor and walls; in {scene}, {found}"


def _settle_color(draft: Draft, scene: str) -> None:
    recording = _recording(draft, scene)
    if fix := find_color_fix(recording.frames, recording.domain):
        draft.keys |= fix.keys
        draft.remarks[next(iter(fix.keys))] = f"Fitted to the images' edges, as {fix.name}"
    if fault := _recording(draft, scene).color_fault:
        draft.keys.setdefault("color_intrinsics", None)
        draft.doubts["color_intrinsics"] = fault


def _ask_for_scale(draft: Draft, scene: str) -> None:
    if _recording(draft, scene).has_own_unit:
        draft.keys.setdefault("scale", None)
        draft.doubts["scale"] = f"the capture is not in metres. {how_to_scale(scene)}"


def _doubt_tolerance(draft: Draft, scene: str) -> None:
    recording = _recording(draft, scene)
    depths_m = [frame.read_depth().metres() for frame in evenly_spaced(recording.frames, 3)]
    measured_m = np.concatenate([one[one > 0] for one in depths_m])
    tolerance_m = recording.domain.tolerance_m
    if len(measured_m) and np.median(measured_m) < _NEAR_M and tolerance_m > _NEAR_TOLERANCE_M:
        draft.keys["tolerance_m"] = tolerance_m
        draft.doubts["tolerance_m"] = (
            f"this suits a room, but the median depth is {np.median(measured_m):.1f} m. For "
            f"things on a table, {_NEAR_TOLERANCE_M} is usual"
        )
