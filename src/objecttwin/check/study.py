"""Checking a whole study, scene by scene. A fault in one part does not stop the others."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from objecttwin.assets.listing import assign, example_path
from objecttwin.assets.scenes.cameras import source_frames
from objecttwin.assets.sharing import shared_files
from objecttwin.base.errors import InputError
from objecttwin.captures import FORMATS, instance_keys, is_lifted, reader_of
from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.captures.deriving.vertical import NoVertical
from objecttwin.captures.domains import Domain
from objecttwin.captures.labels import NoInstances
from objecttwin.captures.scale import NoScale
from objecttwin.captures.scenes import Choice
from objecttwin.check.assets import AssetCheck
from objecttwin.check.calibration import Calibration
from objecttwin.check.conventions import judge_frames
from objecttwin.check.findings import Findings
from objecttwin.check.matches import MatchCheck
from objecttwin.check.scene import ANY_UP, Recording, Scene
from objecttwin.formats.frozen.index import SceneIndex, require_settings, verified_files
from objecttwin.formats.layout import Layout
from objecttwin.protocol.freeze import NO_VIEW, Freezer
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.level import has_boxes, tilt_of_depth, tilt_of_frozen
from objecttwin.protocol.reading import FrozenScene
from objecttwin.render import RENDERERS
from objecttwin.stats.depth_notices import depth_notices
from objecttwin.steps.planner import Planner

_Instances = Iterator[tuple[str, FrozenInstance | None]]


def _is_fused(domain: Domain, scene: str) -> bool:
    """Tells whether the scene's instances are cut from a surface that its own depth gives."""
    return bool(instance_keys(domain)) and reader_of(domain, scene).mesh_path() is None


class StudyCheck:
    def __init__(self, study_file: Path, layout: Layout) -> None:
        self._planner, self._layout = Planner(study_file, layout), layout
        self._study, self._findings = self._planner.study, Findings()
        self._assets: dict[str, AssetCheck] = {}
        self._matches: dict[str, MatchCheck] = {}

    def run(self, on_progress: Callable[[int, int], None]) -> Findings:
        try:
            RENDERERS[self._study.renderer].check()
        except InputError as error:  # the study may be meant for another machine
            self._findings.warn("renderer", str(error))
        choices = self._list_scenes()
        done, total = 0, sum(map(len, choices.values()))
        self._list_assets(choices)
        for domain, scenes in choices.items():
            calibration = Calibration(domain, self._layout, self._findings)
            for scene, chosen in scenes.items():
                on_progress(done, total)
                self._layout.overlay(domain, scene).unlink(missing_ok=True)
                for name in self._matches:
                    self._layout.match_overlay(domain, scene, name).unlink(missing_ok=True)
                with self._faults_of(f"{domain}/{scene}"):
                    if FORMATS[self._study.domains[domain].format].is_frozen:
                        self._check_frozen(domain, scene)
                    else:
                        with calibration.mending(scene):
                            self._check_capture(domain, scene, chosen, calibration)
                done += 1
            calibration.conclude()
        on_progress(done, total)
        for name, check in self._assets.items():
            check.conclude(f"generators.{name}", self._findings)
        for matches in self._matches.values():
            matches.conclude()
        return self._findings

    @contextmanager
    def _faults_of(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self._findings.fault(subject, str(error).removeprefix(f"{subject}: "))

    def _list_scenes(self) -> dict[str, dict[str, list[Choice] | None]]:
        """Lists each domain's scenes, with their rows of the `instances` sheet if it has one."""
        listed: dict[str, dict[str, list[Choice] | None]] = {}
        for domain in self._study.domains:
            with self._faults_of(f"domains.{domain}"):
                scenes = self._planner.scenes(domain)
                listed[domain] = dict.fromkeys(scenes.used)
                if rows := scenes.choices():
                    listed[domain] = {scene: rows[scene] for scene in scenes.used}
        return listed

    def _list_assets(self, listed: dict[str, dict[str, list[Choice] | None]]) -> None:
        """Starts each generator's check. A faulty sheet is told once, not at each scene."""
        first = next(((domain, next(iter(scenes))) for domain, scenes in listed.items()), None)
        for name, generator in self._study.generators.items():
            with self._faults_of(f"generators.{name}"):
                if first and self._planner.listing(*first, name):
                    self._assets[name] = AssetCheck(generator)
                elif first and generator.scene:
                    self._planner.scene_requests(name).request(*first)
                    self._matches[name] = MatchCheck(self._planner, name, self._findings)

    def _check_capture(
        self, name: str, scene: str, choices: list[Choice] | None, calibration: Calibration
    ) -> None:
        domain, verdict = self._study.domains[name], None
        # Instances that come of frames which are read wrongly would tell nothing.
        if is_lifted(domain) or _is_fused(domain, scene):
            verdict = judge_frames(recording := Recording(domain, scene, self._study.protocol))
            is_misread = verdict.fix and self._study.protocol.min_agreement
            if is_misread or (is_lifted(domain) and recording.color_fault):
                calibration.add_frames(recording, verdict)
                return
        try:
            self._check_scene(name, self._open(name, scene, choices, calibration), calibration)
        except (NoInstances, NoScale) as error:
            recording = Recording(domain, scene, self._study.protocol)
            calibration.add_frames(recording, verdict or judge_frames(recording))
            if isinstance(error, NoScale):
                raise
            self._findings.detail(f"Next: {error}")
            self._findings.unlabelled += 1

    def _open(
        self, name: str, scene: str, choices: list[Choice] | None, calibration: Calibration
    ) -> Scene:
        domain, settings = self._study.domains[name], self._study.protocol
        try:
            return Scene(domain, scene, choices, settings)
        except (NoInstances, NoScale):
            raise
        except InputError as error:
            is_unlevelled = isinstance(error, NoVertical) and not _is_fused(domain, scene)
            if domain.up is not None and not is_unlevelled:
                # Told even before the boxes are drawn, which needs the right `up`.
                if has_boxes(domain) and isinstance(domain.up, tuple):
                    stream = reader_of(domain, scene).guessing().stream
                    frames = evenly_spaced(stream.frames, settings.max_frames)
                    if frames and (tilt := tilt_of_depth(frames, np.array(domain.up))):
                        calibration.add_tilt(scene, domain, tilt)
                raise
            # No ground is found in depth that is read wrongly: that is the deeper cause.
            levelled = Scene(domain.model_copy(update=ANY_UP), scene, choices, settings)
            if levelled.instances and levelled.fault:
                return levelled
            raise

    def _check_scene(self, domain: str, scene: Scene, calibration: Calibration) -> None:
        subject = f"{domain}/{scene.name}"
        if not scene.instances:
            self._findings.warn(subject, "every instance is left out, so nothing can be tested.")
            for note in (*scene.notes, *scene.passed_over):
                self._findings.detail(note)
            return
        calibration.add(scene)
        labels = {instance.id: instance.label for instance in scene.inventory}
        ids = [instance.id for instance in scene.instances]
        is_level = scene.name not in calibration.tilted
        capture, scored = scene.scaled_domain, self._instances(scene)
        instances = self._check_matches(domain, scene.name, capture, scored, scene.frames)
        self._check_assets(domain, scene.name, labels, ids, instances, is_level, scene.m_per_unit)

    def _check_frozen(self, name: str, scene: str) -> None:
        domain = self._study.domains[name]
        index = SceneIndex(reader_of(domain, scene).folder)
        verified_files(index)
        asked = (
            part.model_dump(mode="json", exclude_unset=True)
            for part in (domain, self._study.protocol)
        )
        require_settings(index, dict(ChainMap(*asked)))
        agreement = index.record.get("agreement")
        figure = f"; agreement {agreement['share']:.3f} when frozen" if agreement else ""
        self._findings.passed(f"{name}/{scene}", f"its frozen files are whole{figure}")
        for notice in depth_notices({scene: index.depth_origin}, with_effects=False):
            self._findings.detail(notice)
        if frozen := FrozenScene(index):
            if tilt := tilt_of_frozen(index):
                self._findings.warn(f"{name}/{scene}", tilt.with_fix(domain))
            instances = ((instance, frozen[instance].instance) for instance in frozen)
            frames = [frame for _, frame in sorted(source_frames(index).items())]
            matched = self._check_matches(name, scene, domain, instances, frames, index)
            self._check_assets(
                name, scene, index.labels, [*frozen], matched, not tilt, index.m_per_unit
            )

    def _check_matches(
        self,
        domain: str,
        scene: str,
        capture: Domain,
        scored: _Instances,
        frames: Sequence[Frame],
        index: SceneIndex | None = None,
    ) -> _Instances:
        """Checks the whole scenes, which need all the instances at once, and hands those on."""
        if not self._matches:
            return scored
        every = [*scored]
        if frozen := [instance for _, instance in every if instance]:
            for name, check in self._matches.items():
                with self._faults_of(f"generators.{name}, {domain}/{scene}"):
                    check.add(domain, scene, capture, frozen, frames, index)
        return iter(every)

    def _instances(self, scene: Scene) -> _Instances:
        """Freezes in memory those that would be scored. Gives all, unfrozen, at a fault."""
        if scene.fault:
            yield from ((instance.id, None) for instance in scene.instances)
            return
        freezer = Freezer.of(scene.frames, scene.up, scene.domain.tolerance_m, scene.settings)
        unseen = []
        for instance, frozen in zip(scene.instances, freezer.freeze(scene.instances), strict=True):
            if frozen and frozen.left_out:
                self._findings.detail(f"{instance.id} is left out, as {frozen.left_out}.")
            elif frozen:
                yield instance.id, frozen.instance
            else:
                unseen.append(instance.id)
        if unseen:
            self._findings.detail(f"Left out, with {NO_VIEW}: {', '.join(unseen)}.")

    def _check_assets(
        self,
        domain: str,
        scene: str,
        labels: dict[str, str],
        ids: list[str],
        scored: _Instances,
        is_level: bool,
        m_per_unit: float | None,
    ) -> None:
        assigned, listings = {}, {}
        for name, check in self._assets.items():
            with self._faults_of(f"generators.{name}, {domain}/{scene}"):
                listing = self._planner.listing(domain, scene, name)
                assert listing, "only generators with `assets` are checked"
                listings[name] = listing
                assigned[name] = assign(listing, domain, scene, labels, ids)
                first = {"domain": domain, "scene": scene, "instance": ids[0]}
                path = example_path(listing, first | {"label": labels[ids[0]]})
                check.example = check.example or str(path or listing["source"])
        # Kept only where a file is shared, since frozen instances are large.
        shared = {
            one
            for name, files in assigned.items()
            for group in shared_files(listings[name], files, labels)
            for one in group
        }
        sharing: dict[str, FrozenInstance] = {}
        for instance, frozen in scored:
            sharing |= {instance: frozen} if frozen and instance in shared else {}
            for name, files in assigned.items():
                # In a tilted world, another up for the assets would only offset that.
                upright = frozen if is_level else None
                asset = files.get(instance)
                self._assets[name].add(f"{domain}/{scene}", instance, asset, upright, m_per_unit)
        for name, files in assigned.items():
            with self._faults_of(f"generators.{name}, {domain}/{scene}"):
                self._assets[name].refuse_whole_scenes(listings[name], files, labels, sharing)
