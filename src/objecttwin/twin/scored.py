"""What a results folder has scored, read from its records, so that a cell run alone will do."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from objecttwin.assets.scored import ScoredAsset
from objecttwin.assets.sources import base_of
from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.findings import Findings
from objecttwin.audit.whereabouts import Whereabouts
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_unaltered
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.protocol.room.model import Room
from objecttwin.protocol.room.stored import found_room, read_room
from objecttwin.study.loading import load_study

Cell = tuple[str, str]  # domain, generator
Key = tuple[str, str, str]  # domain, scene, instance


@dataclass(frozen=True)
class Candidate:
    """One generator's answer for one instance."""

    rows: dict[str, dict[str, Any]]  # of `instances`, by endpoint
    asset: ScoredAsset
    deformations: dict[str, str] = field(default_factory=dict)  # as stored, by endpoint


class Scored:
    def __init__(self, results: Path, study: Path | None) -> None:
        self.chain = chain = Chain(results, Findings())
        self._whereabouts, self._study = Whereabouts(chain, study), None
        with suppress(InputError):  # then the files are sought where they were
            self._study = self._whereabouts.study and load_study(self._whereabouts.study)
        self.index = cache(lambda domain, scene: SceneIndex(chain.layout.frozen(domain, scene)))
        self.candidates = cache(self._candidates)
        links = {(one.task["domain"], one.task["generator"]): one for one in chain.of_step("cell")}
        self.cells: dict[Cell, Link] = dict(sorted(links.items()))
        if not self.cells:
            raise InputError(f"{results}: no cell has been scored here. Use `objecttwin run`.")

    def is_baseline(self, cell: Cell) -> bool:
        return any(one.task.get("settings", {}).get("baseline") for one in self._jobs_of(cell))

    def scenes(self, domain: str) -> list[str]:
        links = (link for cell, link in self.cells.items() if cell[0] == domain)
        return sorted({scene for link in links for scene in link.task["scenes"]})

    def instances(self, domain: str) -> list[Key]:
        scenes = self.scenes(domain)
        return [(domain, at, one) for at in scenes for one in self.index(domain, at).instances]

    def room(self, domain: str, scene: str) -> Room:
        """Gives the room that the study found in this frozen scene, or else finds one now."""
        chain, freeze = self.chain, job_name("freeze", domain, scene)
        link = chain.links.get(job_name("room", domain, scene))
        if not link or link.after[freeze] != chain.links[freeze].identity:
            return found_room(self.index(domain, scene))
        for name, sha256 in chain.record(link.job)["published"].items():
            read_unaltered(chain.layout.root / name, sha256, "Run the study again to rebuild it.")
        return read_room(chain.layout.room(domain, scene))

    def locator(self, link: Link) -> Callable[[str], Path]:
        """Makes the function from a path that a job recorded to where the study now has it."""
        now, file = {}, self._whereabouts.study
        if self._study and file:
            if capture := self._study.domains.get(link.task["domain"]):
                now["capture"] = capture.model_dump(mode="json")
            generator = self._study.generators.get(link.task.get("generator", ""))
            if generator and generator.assets:
                now["listing"] = {"base": str(base_of(generator, file.parent))}
        return self._whereabouts.locator(link, now)

    def _jobs_of(self, cell: Cell) -> Iterator[Link]:
        links = self.chain.links
        return (links[job] for job in self.cells[cell].after if job in links)

    def _candidates(self, cell: Cell) -> dict[Key, Candidate]:
        self._require_current(cell, self.cells[cell])
        own = [link for link in self._jobs_of(cell) if link.task["generator"] == cell[1]]
        found: dict[Key, Candidate] = {}
        for link in sorted(own, key=lambda link: link.step != "score"):
            record, place = self.chain.record(link.job), (cell[0], link.task["scene"])
            locate = self.locator(link)
            for instance in record.get("lineage", ()):
                found[*place, instance] = Candidate({}, ScoredAsset.of(record, instance, locate))
            for row in record["rows"].get("instances", ()):
                found[*place, row["instance"]].rows[row["endpoint"]] = row
            for row in record["rows"].get("deformations", ()):
                found[*place, row["instance"]].deformations[row["endpoint"]] = row["deformation"]
        return found

    def _require_current(self, cell: Cell, link: Link) -> None:
        for job, identity in link.after.items():
            earlier = self.chain.links.get(job)
            if not earlier or earlier.identity != identity:
                raise InputError(
                    f"the tables of {'/'.join(cell)} are out of date: the record of {job} has "
                    "changed or gone since. Run the study again."
                )
            if earlier.step in ("score", "control"):
                self._require_current(cell, earlier)
