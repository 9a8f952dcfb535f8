"""Whether the study, planned again now, asks of each job what that job did."""

from pathlib import Path
from typing import Any

from objecttwin.assets.listing import assign
from objecttwin.assets.scenes.files import choose
from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.present import Present
from objecttwin.audit.rehash import Rehash
from objecttwin.audit.values import Pair, changed_settings
from objecttwin.base.errors import InputError
from objecttwin.captures import outline_capture, parse_domain
from objecttwin.captures.capture import evenly_spaced
from objecttwin.formats.job_names import job_name

_WHAT = "changed settings, and new scenes or assets"


def check_study(chain: Chain, present: Present, files: Rehash, skip_inputs: bool) -> None:
    """Compares the study with the records. Rehash first, so that no fault is told twice."""
    findings, study = chain.findings, present.study
    if study is None:
        findings.unchecked.append(f"{_WHAT}: no record names a study")
    elif not study.exists() and skip_inputs:
        findings.unchecked.append(f"{_WHAT}: {study} is not on this machine")
    elif not study.exists():
        findings.fault("missing", study, "name the study with --study, or add --skip-inputs")
    elif present.study_error:
        findings.fault("altered", study, present.study_error.replace(f"{study}: ", ""))
    else:
        _Comparison(chain, present, files, study).run()


class _Comparison:
    def __init__(self, chain: Chain, present: Present, files: Rehash, study: Path) -> None:
        self.chain, self.present, self.study = chain, present, study
        self.findings = chain.findings
        self.absent = files.with_absent_inputs
        self.troubled = files.with_absent_inputs | files.with_altered_inputs
        self.has_bad_sheet = any(not chain.links[job].is_of_one_scene for job in self.troubled)

    def run(self) -> None:
        before = len(self.findings.faults)
        explained = self.chain.with_later(self.troubled)
        for job, error in self.present.errors.items():
            if job in explained:
                self.findings.unchecked.append(f"{_WHAT}, since planning stops at: {error}")
            else:
                self.findings.stale(self.study, f"can no longer be planned: {error}", job)
        for link in self.chain.links.values():
            if plan := self.present.plans.get(link.job):
                try:
                    self._compare(link, plan.task)
                except (InputError, OSError) as error:
                    self.findings.stale(self.study, f"the job would now stop: {error}", link.job)
        if len(self.findings.faults) == before and not self.present.errors:
            self.findings.passed.append(f"{self.study} still asks for what was done")

    def _compare(self, link: Link, task: dict[str, Any]) -> None:
        changes = list(changed_settings(link.task, task))
        for change in changes:
            if not self._is_explained(link, change):
                self.findings.stale(self.study, change.told(), link.job)
        planned = self.present.plans[link.job]
        after = Pair(("the list of jobs",), sorted(link.after), sorted(planned.after))
        if not changes and after.old != after.new:
            self.findings.stale(self.study, after.told(), link.job)
        if all(link.task.get(key) == task.get(key) for key in ("stamp", "listing")):
            return
        if link.step == "match":
            self._compare_parts(link, task)
        elif "listing" in link.task and "listing" in task:
            self._compare_assets(link, task)
        elif "capture" in task and not changes and link.job not in self.troubled:
            self._compare_capture(link, task)

    def _is_explained(self, link: Link, change: Pair) -> bool:
        key = change.keys[0]
        if key == "scenes" and change.old and change.new and set(change.new) < set(change.old):
            domain = link.task.get("domain", change.keys[-1])
            lost = set(change.old) - set(change.new)
            if all(job_name("freeze", domain, scene) in self.absent for scene in lost):
                return True
        return self.has_bad_sheet and key in ("choices", "scenes")

    def _compare_assets(self, link: Link, task: dict[str, Any]) -> None:
        """Compares by instance, since a file that no instance would be given outdates nothing."""
        index = self.chain.scene_index(link)
        if index is None or (self.has_bad_sheet and task["listing"]["pattern"] is None):
            return
        old, new = (
            assign(one["listing"], one["domain"], one["scene"], index.labels, [*index.instances])
            for one in (link.task, task)
        )
        locate = self.present.locator(link)
        for instance in index.instances:
            before, now = old.get(instance), new.get(instance)
            if now and not (before and before.name == now.name):
                why = f"is now the asset of {instance!r}, which had "
                self.findings.stale(now.path, why + (before.name if before else "none"), link.job)
            elif now and before and now.up != before.up:
                self.findings.stale(now.path, "now has another `up`", link.job)
            elif before and not now and (path := locate(str(before.path))).exists():
                self.findings.stale(path, f"is no longer the asset of {instance!r}", link.job)

    def _compare_parts(self, link: Link, task: dict[str, Any]) -> None:
        old, new = ({*choose(one["listing"]).files.values()} for one in (link.task, task))
        for file in sorted(new - old):
            path = Path(task["listing"]["base"], file)
            self.findings.stale(path, "is now a part of the scene", link.job)
        for file in sorted(old - new):
            if (
                path := self.present.locator(link)(f"{link.task['listing']['base']}/{file}")
            ).exists():
                self.findings.stale(path, "is no longer a part of the scene", link.job)

    def _compare_capture(self, link: Link, task: dict[str, Any]) -> None:
        record = self.chain.record(link.job)
        if record.get("raw_checked") is False:
            return
        # An earlier release spelt out Replica's `up`, and so read no gravity.
        domain = parse_domain({"up": link.task["capture"].get("up")} | task["capture"])
        capture = outline_capture(domain, task["scene"])
        frames = evenly_spaced(capture.frames, task["protocol"]["max_frames"])
        locate = self.present.locator(link)
        read = {
            (locate(one["path"]), one["offset"], one["size"]) for one in record["sources"].values()
        }
        for one in (*capture.sources, *(one for frame in frames for one in frame.sources)):
            if (one.path, one.offset, one.size) not in read:
                self.findings.stale(one.path, "freezing would now read it too", link.job)
