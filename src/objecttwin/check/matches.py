"""A generator's whole scenes: whether each loads and aligns, and a picture of the outcome."""

from collections.abc import Sequence

from objecttwin.assets.scenes.cameras import named_frames
from objecttwin.assets.scenes.outcome import place_scene
from objecttwin.assets.scenes.request import frames_of
from objecttwin.assets.scenes.rows import match_rows, scene_row
from objecttwin.base.names import counted, some_of
from objecttwin.captures import reader_of
from objecttwin.captures.capture import Frame
from objecttwin.captures.domains import Domain
from objecttwin.check.findings import Findings
from objecttwin.check.match_overlay import write_match_overlay
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.steps.matched import FAILURES, no_scene_found
from objecttwin.steps.planner import Planner


class MatchCheck:
    """Does for one generator what its `match` jobs would, and writes only the overlays."""

    def __init__(self, planner: Planner, name: str, findings: Findings) -> None:
        self._planner, self._name, self._findings = planner, name, findings
        self._requests = planner.scene_requests(name)
        self._absent: list[dict[str, object]] = []
        self._has_any = False

    def add(
        self,
        domain: str,
        scene: str,
        capture: Domain,
        instances: Sequence[FrozenInstance],
        candidates: Sequence[Frame],
        index: SceneIndex | None,
    ) -> None:
        """Checks a scene. `candidates` are the frames to draw on; a frozen copy has an `index`."""
        listing, request = (
            self._requests.listing(domain, scene),
            self._requests.request(domain, scene),
        )
        frames = named_frames(capture, scene, frames_of(request), index)
        m_per_unit = index.m_per_unit if index else reader_of(capture, scene).m_per_unit
        turn_deg = capture.color_turn_deg or 0
        outcome = place_scene(listing, request, instances, frames, turn_deg, m_per_unit)
        if outcome.status == "missing":
            self._absent.append({"domain": domain, "scene": scene, "listing": listing})
            return
        self._has_any, row = True, scene_row(outcome, instances)
        subject = f"generators.{self._name}, {domain}/{scene}"
        if not outcome.solution:
            told = f"{FAILURES[outcome.status]}, so its instances will score 0: {row['note']}."
            is_fault = outcome.status == "invalid"
            (self._findings.fault if is_fault else self._findings.warn)(subject, told)
            return
        found = (
            f"{row['n_matched']} of {counted(row['n_instances'], 'instance')} matched"
            f"{'' if outcome.in_frame is None else ' in its frame'}, "
            f"{counted(row['n_extra'], 'extra part')}; scale {row['scale']:.4g}, with "
            f"{row['estimated'].replace('_', ' ')} estimated"
        )
        if row["doubt"]:
            self._findings.warn(subject, f"{row['doubt']}.")
            self._findings.detail(f"{found}.")
        else:
            self._findings.passed(subject, found)
        rows = [*match_rows(outcome, instances)]
        missed = [one["instance"] for one in rows if one["fate"] == "missed"]
        extra = [one["part"] for one in rows if one["fate"] == "extra"]
        for title, names in (("Missed", missed), ("Extra", extra), ("Note", outcome.notes)):
            if names:
                self._findings.detail(f"{title}: {some_of(names)}.")
        path = self._planner.layout.match_overlay(domain, scene, self._name)
        title = f"{domain}/{scene}, {self._name}: {found}"
        write_match_overlay(path, title, outcome, instances, missed, [*frames.values()], candidates)
        self._findings.detail(f"Overlay: {path}")

    def conclude(self) -> None:
        subject = f"generators.{self._name}"
        if self._absent and not self._has_any:
            self._findings.fault(subject, no_scene_found(self._absent[0]))
        elif self._absent:
            scenes = some_of(f"{one['domain']}/{one['scene']}" for one in self._absent)
            self._findings.warn(subject, f"`scene` finds no file for {scenes}, which will score 0.")
