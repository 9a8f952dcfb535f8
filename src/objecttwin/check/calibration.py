"""One domain's calibration: each scene's verdict, and the study lines that would mend them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from objecttwin.base.names import listed, some_of
from objecttwin.captures import FORMATS, reader_of
from objecttwin.captures.deriving.vertical import NoVertical
from objecttwin.captures.distortion import Distortion
from objecttwin.captures.domains import Domain
from objecttwin.captures.folders import packed_in
from objecttwin.captures.formats.reconstructions.units import UnitsDiffer
from objecttwin.check.color import find_color_fix
from objecttwin.check.conventions import Verdict
from objecttwin.check.diagnosis import find_fix
from objecttwin.check.findings import Findings
from objecttwin.check.lens import find_bending
from objecttwin.check.overlay import write_outlines, write_overlay
from objecttwin.check.photographs import judge_photographs
from objecttwin.check.scene import Keys, Recording, Scene
from objecttwin.check.sizes import scale_lines
from objecttwin.formats.fields import AUTO, axis_text
from objecttwin.formats.layout import Layout
from objecttwin.formats.tables.terms import PREDICTED
from objecttwin.protocol.agreement import OFF_THE_RENDER
from objecttwin.protocol.level import REDRAW, Tilt, find_tilt, has_boxes, is_same_up, tilt_of_depth

_BY_SCENE = "world_from_mesh"
_MISFIT_SHARE = 0.5


def _stated_lens(recording: Recording) -> Distortion | None:
    return recording.frames[0].distortion or recording.frames[0].color_distortion


class Calibration:
    def __init__(self, domain: str, layout: Layout, findings: Findings) -> None:
        self._domain, self._layout, self._findings = domain, layout, findings
        self._wanted: dict[str, Keys] = {}  # by scene; empty for one that is right as it is
        self._transforms: Keys = {}
        self._packed: list[Path] | None = None  # archives that may be further scenes
        self.tilted: set[str] = set()  # scenes whose `up` is in doubt

    def add(self, scene: Scene) -> None:
        if scene.is_rendered:
            self._add_rendered(scene, scene.depth_fault and OFF_THE_RENDER)
        else:
            self._add_measured(scene)
        for line in scale_lines(scene):
            self._findings.detail(line)

    def _add_rendered(self, recording: Recording, fault: str | None = None) -> None:
        findings, subject = self._findings, self._subject(recording)
        self._look_for_archives(recording)
        likeness = judge_photographs(recording)
        picture = self._layout.overlay(self._domain, recording.name)
        write_outlines(picture, recording.frames, subject)
        figure = f" (contrast {likeness.contrast:.2f}; 1 is chance)" if likeness.contrast else ""
        if fault := fault or recording.color_fault:
            findings.fault(subject, f"{fault}.")
        elif likeness.keys:
            findings.warn(subject, f"another reading fits the photographs clearly better{figure}.")
        elif likeness.is_good:
            findings.passed(subject, f"the scan's outlines follow the photographs' edges{figure}")
        else:
            doubt = f"the photographs do not confirm the cameras{figure}"
            findings.warn(subject, f"{doubt}. Look at {picture}.")
        findings.detail("The depth is rendered from the scan, so their agreement is not tested.")
        self._tell_notes(recording)
        if likeness.keys:
            findings.detail(f"Cause: {likeness.cause}.")
            self._want(recording, likeness.keys)
        elif isinstance(recording, Scene) and not fault:
            self._name_misfits(recording)
            self._test_level(recording)

    def _tell_notes(self, recording: Recording) -> None:
        if recording.depth_origin == PREDICTED:
            self._findings.detail("The depth is predicted, and the results will say so.")
        if lens := _stated_lens(recording):
            self._findings.detail(f"The images are undistorted: {lens}.")
        for note in recording.notes:
            self._findings.detail(note)
        for note in recording.passed_over if isinstance(recording, Scene) else ():
            self._findings.warn(self._subject(recording), note)

    def _add_measured(self, scene: Scene) -> None:
        findings, subject, agreement = self._findings, self._subject(scene), scene.agreement
        self._look_for_archives(scene)
        figures = (
            f"agreement {agreement.share:.3f}, seen {agreement.seen_share:.3f} "
            f"(instances: {agreement.tested} of {len(scene.instances)}, frames: {agreement.frames})"
        )
        picture = self._layout.overlay(self._domain, scene.name)
        write_overlay(picture, scene, f"{subject}: {scene.fault or figures}")
        fix = find_fix(scene, self._wanted.values())
        if scene.fault:
            findings.fault(subject, f"{scene.fault}.")
        elif fix:
            findings.warn(subject, f"{figures}, but another reading fits clearly better.")
        else:
            findings.passed(subject, figures)
        self._tell_notes(scene)
        if fix and fix.is_color_only:
            findings.detail(f"Cause: {'; '.join(fix.names)}.")
            self._test_layout(scene)
            self._wanted[scene.name] |= fix.keys
        elif fix:
            findings.detail(
                f"Cause: {'; '.join(fix.names)}. Corrected, agreement is "
                f"{fix.agreement.share:.3f} and seen {fix.agreement.seen_share:.3f}."
            )
            self._want(scene, fix.keys)
        elif scene.color_fault and not scene.depth_fault:
            findings.detail("The images' edges do not tell the values. Take them from the camera.")
        elif scene.fault:
            self._name_misfits(scene)
            findings.detail(
                f"No usual mistake explains it; look at {picture}. If the sensor is noisier than "
                "`tolerance_m`, raise that. Otherwise mend the capture, or `exclude` the scene."
            )
            if advice := FORMATS[scene.domain.format].advice:
                findings.detail(advice)
        else:
            self._test_layout(scene)

    def add_frames(self, recording: Recording, verdict: Verdict) -> None:
        """Tells what the frames alone show, of a scene whose instances cannot be asked."""
        findings, subject, fix = self._findings, self._subject(recording), verdict.fix
        if recording.is_rendered:
            return self._add_rendered(recording)
        self._look_for_archives(recording)
        figure = f"frames agree {verdict.overlap.agreement:.3f} with each other"
        if verdict.fault:
            findings.fault(subject, f"{verdict.fault}.")
        elif verdict.doubt:
            findings.warn(subject, f"the frames cannot test the calibration: {verdict.doubt}.")
        elif fix or verdict.undecided:
            how = "clearly better" if fix else "as well"
            findings.warn(subject, f"{figure}, but another reading fits {how}.")
        else:
            findings.passed(subject, figure)
        self._tell_notes(recording)
        if fix:
            mended = f" Corrected, frames agree {fix.overlap.agreement:.3f}." * (not verdict.doubt)
            findings.detail(f"Cause: {'; '.join(fix.names)}.{mended}")
        elif verdict.fault:
            findings.detail(
                "No usual mistake explains it. Check the intrinsics, that each pose is its "
                "frame's, and that the scene stood still."
            )
        if verdict.undecided:
            keys = listed(f"`{key}`" for key in verdict.undecided)
            findings.detail(f"The frames cannot tell {keys}. See how the capture was made.")
        if fix or not verdict.fault:
            self._add_mended(
                recording.under(fix.keys) if fix else recording, fix.keys if fix else {}
            )

    def _add_mended(self, recording: Recording, keys: Keys) -> None:
        """Tests up and the colour, which rest on the frames being read rightly."""
        findings, subject, domain = self._findings, self._subject(recording), recording.domain
        self._test_lens(recording)
        tilt = None
        if domain.up is not None:
            try:
                up = reader_of(domain, recording.name).guessing().up
            except NoVertical as error:
                findings.fault(subject, error)
            else:
                if domain.up == AUTO:
                    findings.detail(f"Up is found to be {axis_text(up, 0.01)}.")
                else:
                    tilt = tilt_of_depth(recording.frames, up)
        self.add_tilt(recording.name, domain, tilt)
        color = find_color_fix(recording.frames, domain, self._wanted.values())
        if recording.color_fault:
            findings.fault(subject, f"{recording.color_fault}.")
        elif color:
            findings.warn(subject, "another reading of the colour fits clearly better.")
        if color:
            findings.detail(f"Cause: {color.name}.")
        self._wanted[recording.name] |= keys | (color.keys if color else {})

    @contextmanager
    def mending(self, scene: str) -> Iterator[None]:
        """Keeps the keys of a reader that refuses the scene's units, to give them as lines."""
        try:
            yield
        except UnitsDiffer as error:
            self._wanted[scene] = {**error.keys}
            raise

    def conclude(self) -> None:
        """Gives the lines to paste. Most keys hold for a domain, so scenes that differ part."""
        groups: dict[str, list[str]] = defaultdict(list)
        for scene, wanted in self._wanted.items():
            groups[repr(wanted)].append(scene)
        section = f"domains.{self._domain}"
        if self._packed:
            names = some_of(path.name for path in self._packed)
            self._findings.warn(section, f"archives are not read. If scenes, unpack {names}.")
        for scenes in groups.values():
            keys = self._wanted[scenes[0]]
            if keys and len(groups) > 1:
                own = f"a copy of {section} for {some_of(scenes, 50)} alone (other scenes differ)"
                self._findings.paste(own, keys)
            elif keys:
                self._findings.paste(section, keys)
        if self._transforms:
            self._findings.paste(section, {_BY_SCENE: self._transforms})

    def _look_for_archives(self, scene: Recording) -> None:
        if self._packed is None:
            takes_all = (
                scene.domain.scenes is None and FORMATS[scene.domain.format].takes_any_folder
            )
            has_folder = (scene.domain.root / scene.name).is_dir()
            self._packed = packed_in(scene.domain.root) if takes_all and has_folder else []

    def _subject(self, scene: Recording) -> str:
        return f"{self._domain}/{scene.name}"

    def _want(self, scene: Recording, keys: Keys) -> None:
        self._wanted[scene.name] = {key: keys[key] for key in keys if key != _BY_SCENE}
        declared = scene.domain.world_from_mesh
        for name, numbers in keys.get(_BY_SCENE, {}).items():
            if numbers != declared.get(name):
                self._transforms = declared | self._transforms | {name: numbers}

    def _test_layout(self, scene: Scene) -> None:
        """Tests what only means something once the depth and the poses are right."""
        self._name_misfits(scene)
        self._test_lens(scene)
        self._test_level(scene)

    def _test_level(self, scene: Scene) -> None:
        tilt = find_tilt(scene.domain, scene.frames, scene.inventory, scene.up)
        self.add_tilt(scene.name, scene.domain, tilt)

    def _test_lens(self, recording: Recording) -> None:
        stated = _stated_lens(recording)
        if bending := find_bending(recording.frames):
            self._findings.warn(
                self._subject(recording),
                f"the lens seems to distort: the frames disagree {1 - bending.error_share:.0%} "
                f"less with a {'further ' * bool(stated)}k1 of about {bending.k1:g}. Set "
                "`distortion` from the camera's calibration"
                + ", or to `none` if the images were undistorted before" * bool(stated)
                + ".",
            )

    def _name_misfits(self, scene: Scene) -> None:
        """Names the few objects that seem moved since scanning. They do not fail a scene."""
        shares = scene.agreement.shares
        misfits = np.flatnonzero(shares < _MISFIT_SHARE)
        if 0 < len(misfits) < scene.agreement.tested:
            names = (f"{scene.instances[at].id} ({shares[at]:.2f})" for at in misfits)
            self._findings.detail(
                f"These instances disagree, and may have moved: {some_of(names)}."
            )

    def add_tilt(self, scene: str, domain: Domain, tilt: Tilt | None) -> None:
        if tilt:
            self.tilted.add(scene)
            self._findings.warn(f"{self._domain}/{scene}", str(tilt))
            if has_boxes(domain):
                self._findings.detail(REDRAW)
        self._wanted[scene] = {"up": self._common_up(tilt.up)} if tilt else {}

    def _common_up(self, up: str) -> str:
        """Gives an earlier scene's `up` if it would level this one too: no two fits are equal."""
        for wanted in self._wanted.values():
            if "up" in wanted and is_same_up(wanted["up"], up):
                return str(wanted["up"])
        return up
