"""Doing a sample of the work again, from the inputs and with an empty store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.deformations import check_deformations
from objecttwin.audit.lock import departures, explanations, scene_lock
from objecttwin.audit.present import Present
from objecttwin.audit.tolerances import NOT_COMPARED, difference
from objecttwin.audit.values import ADDITIONS, Pair
from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.names import counted, listed, some_of
from objecttwin.controls.table import CONTROLS
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import TABLING_STEPS, job_name
from objecttwin.formats.layout import Layout
from objecttwin.formats.tables.files import read_parquet
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import DEPTH_ORIGIN, FITTED, SCAN
from objecttwin.jobs.plans import Task
from objecttwin.render import same_bits_as
from objecttwin.steps.colour import WEIGHTS, can_embed
from objecttwin.steps.running import run_again

Row = Mapping[str, Any]

_FOUND = ("instances", "world_from_asset"), ("deformations", "deformation")  # by a search


def sample_of(scenes: Iterable[Link], size: int, seed: int) -> list[Link]:
    """Picks scenes by hash, so that a seed means the same in every version of Python."""
    return sorted(scenes, key=lambda link: json_digest([seed, link.job]))[:size]


def recompute(chain: Chain, present: Present, size: int, seed: int) -> None:
    """Redoes `size` scenes from the inputs, and every table from its rows. No fault may precede."""
    findings, work = chain.findings, _Recomputation(chain)
    at_hand = [link for link in chain.of_step("freeze") if _is_at_hand(chain, present, link)]
    if not at_hand:
        raise InputError("--recompute needs the study and some scene's inputs on this machine.")
    by_scene = {link.place: [link] for link in sample_of(at_hand, size, seed)}
    for link in (*chain.of_step("room"), *chain.of_step("match"), *chain.of_step("score")):
        if link.place not in by_scene:
            continue
        if not _is_at_hand(chain, present, link):
            findings.unchecked.append(f"recomputing {link.job}, whose assets are not here")
        elif WEIGHTS in link.after and not can_embed(chain.record(WEIGHTS)):
            findings.unchecked.append(
                f"recomputing {link.job}, which needs DINOv2 as it was fetched"
            )
        else:
            by_scene[link.place].append(link)
    for link in chain.of_step("control"):
        (name, *place), redone = link.job.ids, by_scene.get(link.place, [])
        if not CONTROLS[name].is_recomputable:
            findings.unchecked.append(f"recomputing {name}, whose rows are taken as stored")
        elif job_name("score", *place) in {one.job for one in redone}:
            redone.append(link)
    for link in chain.of_step("contacts"):
        redone = by_scene.get(link.place, [])
        if job_name("score", *link.job.ids) in {one.job for one in redone}:
            redone.append(link)
    for links in by_scene.values():
        work.scene(links, present)
        check_deformations(chain, present, links)
    work.tables()
    findings.unchecked.append(
        f"in recomputing: the columns {listed(NOT_COMPARED)}, the CSV twins, the summaries, the "
        "report, and the scores of other scenes and of sensitivity's variants"
    )
    if not findings.faults:
        findings.passed.append(
            f"recomputed {counted(len(by_scene), 'scene')} from the inputs "
            f"({some_of(map('/'.join, by_scene), 5)}): the freezing and "
            f"{counted(work.n_scores, 'score')} agree, and so do {counted(work.n_tables, 'table')} "
            f"made again from the stored scores. {work.nearest[1]}"
        )


def _is_at_hand(chain: Chain, present: Present, link: Link) -> bool:
    locate = present.locator(link)
    return link.job in present.plans and all(
        locate(one["path"]).exists()
        for one in chain.record(link.job)["sources"].values()
        if one["sha256"]
    )


@contextmanager
def _scratch() -> Iterator[Layout]:
    with TemporaryDirectory(prefix="objecttwin-audit-") as folder:
        yield Layout(Path(folder))


class _Recomputation:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.layout, self.findings = chain, chain.layout, chain.findings
        self.n_scores = self.n_tables = 0
        self.nearest = 0.0, "No value differs at all"  # the share of its tolerance, and in words
        self._fresh: dict[tuple[str, str, str], list[Row]] = defaultdict(list)  # by cell and table

    def scene(self, links: Sequence[Link], present: Present) -> None:
        """Runs a scene's jobs, its freezing first, and keeps their rows to compare."""
        place = links[0].place
        with _scratch() as scratch:
            for link in links:
                planned, later = present.plans[link.job].task, ADDITIONS - link.task.keys()
                fresh = self._again(
                    link, {k: v for k, v in planned.items() if k not in later}, scratch
                )
                if link.step == "match":
                    self._keep_matches(link, fresh, scratch)
                    continue
                moved = self._moved(link, fresh)
                for table, rows in fresh.get("rows", {}).items():
                    kept = [row for row in rows if (row["instance"], row["endpoint"]) not in moved]
                    self._fresh[place[0], link.task["generator"], table] += kept
                    self.n_scores += len(kept) if table == "instances" else 0
            old, new = (scene_lock(SceneIndex(at.frozen(*place))) for at in (self.layout, scratch))
        changes = (pair.told("is", "recomputes to") for pair in departures(old, new))
        for why in (*explanations(old, new), *changes):
            self.findings.fault("differs", self.layout.frozen(*place), why)

    def tables(self) -> None:
        """Makes every table again, and compares the stored one with it and with the kept rows."""
        for link in (one for one in self.chain.links.values() if one.step in TABLING_STEPS):
            with _scratch() as scratch:
                is_same_code = self._again(link, link.task, scratch)["code"] == link.code
                for name in self.chain.record(link.job)["published"]:
                    if (path := self.layout.root / name).suffix == ".parquet":
                        self._table(link, path, scratch.root / name, is_same_code)

    def _again(self, link: Link, task: dict[str, Any], scratch: Layout) -> dict[str, Any]:
        record, alone = self.chain.record(link.job), cast(Task, task | {"store": None})
        if "renderer" in task:  # so that no GPU is needed where the bits are the same
            alone = cast(Task, {**alone, "renderer": same_bits_as(task["renderer"])})
        return run_again(record, alone, self.layout, scratch).record_of(link.job)

    def _keep_matches(self, link: Link, fresh: Row, scratch: Layout) -> None:
        """Keeps an alignment's rows, or drops it for the stored one if it may rightly differ."""
        stored = self.chain.record(link.job)
        is_as_it_ran = link.run["host"] == fresh["run"]["host"] and link.code == fresh["code"]
        if is_as_it_ran or all(fresh[key] == stored[key] for key in ("rows", "published")):
            for table, rows in fresh["rows"].items():
                self._fresh[link.place[0], link.task["generator"], table] += rows
            return
        self.findings.unchecked.append(
            f"{link.job}: it ran on another machine or version, and its search ends elsewhere here"
        )
        for path in (scratch.provenance(link.job), *(scratch.root / n for n in fresh["published"])):
            path.unlink()

    def _moved(self, link: Link, fresh: Row) -> set[tuple[str, str]]:
        """Lists the (instance, endpoint) whose search ends elsewhere, on other machines or code."""
        is_as_it_ran = link.run["host"] == fresh["run"]["host"] and link.code == fresh["code"]
        if "rows" not in fresh or is_as_it_ran:
            return set()
        if link.step == "contacts":  # of which one moved pose may change every row
            if fresh["rows"] == self.chain.record(link.job)["rows"]:
                return set()
            why = "it ran on another machine or version, and its poses or its room differ here"
            self.findings.unchecked.append(f"{link.job}: {why}")
            return {(row["instance"], row["endpoint"]) for row in fresh["rows"]["contacts"]}
        old, new = (
            {
                (row["instance"], row["endpoint"], column): row[column]
                for table, column in _FOUND
                for row in record["rows"].get(table, ())
                if link.step == "control" or row["endpoint"] == FITTED
            }
            for record in (self.chain.record(link.job), fresh)
        )
        if moved := {key[:2] for key in new if new[key] != old.get(key)}:
            self.findings.unchecked.append(
                f"{counted(len(moved), 'score')} of {link.job}: it ran on another machine or "
                "version, and its search ends at another pose here"
            )
        return moved

    def _table(self, link: Link, path: Path, again: Path, is_same_code: bool) -> None:
        self.n_tables += 1
        spec = TABLES[path.stem]
        stored, made = (
            {tuple(row[part] for part in spec.key): row for row in rows}
            for rows in (read_parquet(one, spec.schema.names).to_pylist() for one in (path, again))
        )
        if not is_same_code and made.keys() - stored.keys():
            self.findings.unchecked.append(f"the rows of {path.stem} that only this version makes")
            made = {key: row for key, row in made.items() if key in stored}
        fresh = [*made.values()]
        for generator in (link.task["generator"], SCAN) if link.step == "cell" else ():
            fresh += self._fresh[link.task["domain"], generator, path.stem]
        for key in stored.keys() - made.keys():
            self.findings.fault("differs", path, f"{_named(key)} is not made again")
        for row in fresh:
            if (key := tuple(row[part] for part in spec.key)) in stored:
                self._row(path, key, stored[key], row)
            else:
                self.findings.fault("differs", path, f"{_named(key)} is made, but not stored")

    def _row(self, path: Path, key: tuple[Any, ...], stored: Row, fresh: Row) -> None:
        # A scene's job leaves the origin to its cell, whose rows are made again too.
        fresh = {DEPTH_ORIGIN: stored.get(DEPTH_ORIGIN), **fresh}
        for column, old in stored.items():
            if column in NOT_COMPARED or old == (new := fresh.get(column)):
                continue
            found, tolerance = difference(path.stem, column, stored, new)
            if found > tolerance:
                why = Pair((_named(key), column), old, new).told("is", "recomputes to")
                self.findings.fault("differs", path, why)
            elif found / tolerance > self.nearest[0]:
                words = f"Nearest to its tolerance of {tolerance:.2g} is {column}, by {found:.2g}"
                self.nearest = found / tolerance, words


def _named(key: tuple[Any, ...]) -> str:
    return "/".join(map(str, key))
