"""Doing a sample of the work again, from the inputs and with an empty store."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.compute as pc

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.lock import departures, scene_lock
from objecttwin.audit.present import Present
from objecttwin.audit.values import Pair
from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import replacing
from objecttwin.base.names import counted, some_of
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table, read_table
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import settle
from objecttwin.measures.table import MEASURES
from objecttwin.stats.compute import cell_statistics
from objecttwin.steps import control, freeze, score

# Last-bit differences between machines can move a pixel or two across an edge.
TOLERANCE = 0.002
# Named one by one, so that a step that costs money is never run again.
_STEPS = {"freeze": freeze.run, "score": score.run, "control": control.run}
# The controls that need no outside model.
_SEARCHES = {"hybrid", "one_view_fit", "best_pose", "best_stretch"}
_COMPARED = {
    "instances": ("status", "n_views", *MEASURES, "world_from_asset", "asset_sha256"),
    "gaps": ("n_instances", "n_scenes", "gap", "ci_low", "ci_high", "t_low", "t_high"),
}


def sample_of(scenes: Iterable[Link], size: int, seed: int) -> list[Link]:
    """By hash, so that a seed means the same in every version of Python."""
    return sorted(scenes, key=lambda link: json_digest([seed, link.job]))[:size]


def recompute(chain: Chain, present: Present, size: int, seed: int) -> None:
    """For a chain with no fault."""
    findings, work = chain.findings, _Recomputation(chain, present)
    at_hand = [link for link in chain.of_step("freeze") if _is_at_hand(chain, present, link)]
    if not at_hand:
        raise InputError("--recompute needs the study and some scene's inputs on this machine.")
    sample = sample_of(at_hand, size, seed)
    by_scene: dict[tuple[str, str], list[Link]] = {_place(link): [link] for link in sample}
    for link in chain.of_step("score"):
        if _place(link) in by_scene and _is_at_hand(chain, present, link):
            by_scene[_place(link)].append(link)
        elif _place(link) in by_scene:
            findings.unchecked.append(f"recomputing {link.job}, whose assets are not here")
    for link in chain.of_step("control"):
        (name,), redone = link.task["controls"], by_scene.get(_place(link), [])
        if name not in _SEARCHES:
            findings.unchecked.append(f"recomputing {name}, whose rows are taken as stored")
        elif link.after.keys() <= {one.job for one in redone}:
            redone.append(link)
    rows = [row for links in by_scene.values() for row in work.scene(links)]
    for link in chain.of_step("cell"):
        work.cell(link, rows)
    if not findings.faults:
        findings.passed.append(
            f"recomputed {counted(len(sample), 'scene')} from the inputs "
            f"({some_of(map('/'.join, by_scene), 5)}): the freezing, {counted(len(rows), 'score')}"
            f" and the gaps agree. The largest difference is {work.largest:.2g}, "
            f"and the tolerance {TOLERANCE}"
        )


def _place(link: Link) -> tuple[str, str]:
    return link.task["domain"], link.task["scene"]


def _is_at_hand(chain: Chain, present: Present, link: Link) -> bool:
    locate = present.locator(link)
    return link.job in present.tasks and all(
        locate(one["path"]).exists()
        for one in chain.record(link.job)["sources"].values()
        if one["sha256"]
    )


class _Recomputation:
    def __init__(self, chain: Chain, present: Present) -> None:
        self.chain, self.present = chain, present
        self.largest = 0.0

    def scene(self, links: Sequence[Link]) -> list[dict[str, Any]]:
        """Runs a scene's jobs, its freezing first. Returns their rows of `instances`."""
        rows, place = [], _place(links[0])
        with TemporaryDirectory(prefix="objecttwin-audit-") as scratch:
            layout = Layout(Path(scratch))
            for link in links:
                job = Job(layout, link.job, self.present.tasks[link.job] | {"store": None})
                self._copy_generated(link, layout)
                settle(layout, job.name, job.task, [])
                _STEPS[link.step](job)
                rows += self._comparable(link, job.record_of(job.name))
            folder = self.chain.layout.frozen(*place)
            old, new = (scene_lock(SceneIndex(one)) for one in (folder, layout.frozen(*place)))
        for pair in departures(old, new):
            self.chain.findings.fault("differs", folder, pair.told("is", "recomputes to"))
        return rows

    def _comparable(self, link: Link, fresh: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Its rows. On another processor or code, a search may rightly end at another pose."""
        rows: list[dict[str, Any]] = fresh.get("rows", {}).get("instances", [])
        is_as_it_ran = link.run["host"] == fresh["run"]["host"] and link.code == fresh["code"]
        if link.step != "control" or is_as_it_ran:
            return rows
        stored = self.chain.record(link.job)["rows"]["instances"]
        poses = {row["instance"]: row["world_from_asset"] for row in stored}
        same = [row for row in rows if row["world_from_asset"] == poses.get(row["instance"])]
        if len(same) < len(rows):
            self.chain.findings.unchecked.append(
                f"{counted(len(rows) - len(same), 'score')} of {link.job}: it ran on another "
                "machine or version, and its search ends at another pose here"
            )
        return same

    def _copy_generated(self, link: Link, scratch: Layout) -> None:
        """Generated assets are inputs here: they are scored again, never made again."""
        ours = self.chain.layout
        for job in filter(lambda job: job.startswith("generate/"), link.after):
            record = ours.provenance(job).relative_to(ours.root)
            for name in (record, *self.chain.record(job)["published"]):
                with replacing(scratch.root / name) as temporary:
                    shutil.copyfile(ours.root / name, temporary)

    def cell(self, link: Link, fresh: Sequence[Mapping[str, Any]]) -> None:
        cell = link.task["domain"], link.task["generator"]
        rows = [one for one in fresh if one["domain"] == cell[0]]
        rows = [one for one in rows if one["generator"] in (cell[1], SCAN)]
        if not rows:
            return
        folder = self.chain.layout.cell(*cell)
        instances = read_table("instances", folder)
        sampled = instances.filter(pc.field("scene").isin({row["scene"] for row in rows}))
        self._compare("instances", folder, sampled.to_pylist(), rows)
        gaps = cell_statistics(instances, Statistics(**link.task["statistics"]), [cell])["gaps"]
        published = read_table("gaps", folder).to_pylist()
        self._compare("gaps", folder, published, as_table("gaps", gaps).to_pylist())

    def _compare(
        self,
        table: str,
        folder: Path,
        published: Iterable[Mapping[str, Any]],
        fresh: Iterable[Mapping[str, Any]],
    ) -> None:
        by_key = {tuple(row[part] for part in TABLES[table].key): row for row in published}
        for row in fresh:
            key = tuple(row[part] for part in TABLES[table].key)
            for column in _COMPARED[table]:
                old, new = by_key.get(key, {}).get(column), row.get(column)
                if not self._agree(old, new):
                    why = Pair(("/".join(key), column), old, new).told("is", "recomputes to")
                    self.chain.findings.fault("differs", folder / f"{table}.parquet", why)

    def _agree(self, old: Any, new: Any) -> bool:
        if not (isinstance(old, float | list) and isinstance(new, float | list)):
            return bool(old == new)
        difference = float(np.abs(np.subtract(old, new)).max())
        self.largest = max(self.largest, difference)
        return difference <= TOLERANCE
