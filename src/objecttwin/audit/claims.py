"""The protocol's own claims, tested on the records and the tables."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from objecttwin.audit.chain import Chain
from objecttwin.base.names import counted, some_of
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE, MEASURES

Keys = set[tuple[Any, ...]]
_INSTANCE = ("scene", "instance")
_VIEW = (*_INSTANCE, "frame", "role", "support_px")
_ENDPOINT = ("domain", "generator", "endpoint")
# The other measures may have no value for an instance, which then leaves their mean.
_OF_EVERY_INSTANCE = {measure.name for measure in MEASURES.values() if measure.lost is not None}


def check_claims(chain: Chain) -> None:
    if not chain.of_step("freeze"):
        return
    stale = chain.with_later(chain.findings.stale_jobs)
    _check_frozen_first(chain, stale)
    scoring_views = _scoring_views(chain)
    cells = [
        (link, chain.layout.cell(link.task["domain"], link.task["generator"]))
        for link in chain.of_step("cell")
    ]
    usable = []
    for link, folder in [*cells, *((one, chain.layout.tables) for one in chain.of_step("tables"))]:
        files = (folder / f"{name}.parquet" for name in ("instances", "views", "gaps", "paired"))
        if (
            link.job in stale
            or scoring_views is None
            or not all(map(chain.findings.is_sound, files))
        ):
            chain.findings.unchecked.append(f"the protocol's claims in {folder}, given the faults")
        else:
            usable.append(folder)
    if usable and scoring_views is not None:
        _check_denominators(chain, usable, scoring_views)
    if chain.layout.tables in usable:
        _check_pairs(chain)


def _conclude(chain: Chain, claim: str, breaches: Sequence[tuple[Path, str]], more: str) -> None:
    for path, why in breaches:
        chain.findings.fault("untrue", path, f"the claim that {claim}: {why}")
    if not breaches:
        chain.findings.passed.append(claim + more)


def _check_frozen_first(chain: Chain, stale: set[str]) -> None:
    breaches, assets = [], set()
    for link in chain.of_step("score"):
        record = chain.record(link.job)
        assets |= {os.path.normpath(one["path"]) for one in record["sources"].values()}
        index = None if link.job in stale else chain.scene_index(link)
        for instance, entry in record["entries"].items():
            if not index or entry["step"] != "score":
                continue
            if entry["inputs"].get("frozen") != index.geometry_digest(instance):
                why = f"{instance!r} was scored against something else than what was frozen"
                breaches.append((chain.layout.provenance(link.job), why))
    after_assets = chain.with_later(
        job for job, one in chain.links.items() if "generator" in one.task
    )
    for link in chain.of_step("freeze"):
        record, path = chain.record(link.job), chain.layout.provenance(link.job)
        if link.job in after_assets:
            breaches.append((path, "it came after a generator's job"))
        read = {os.path.normpath(one["path"]) for one in record["sources"].values()}
        if both := sorted(read & assets):
            breaches.append((path, f"freezing read what is also an asset: {some_of(both, 3)}"))
    _conclude(chain, "nothing frozen depends on an asset", breaches, "")


def _scoring_views(chain: Chain) -> dict[str, Keys] | None:
    """Reads each domain's scoring views from frozen/ itself. None if any of that is at fault."""
    views: dict[str, Keys] = defaultdict(set)
    scored = {link.place: link for link in chain.of_step("score")}
    for (domain, scene), link in scored.items():
        if (index := chain.scene_index(link)) is None:
            return None
        views[domain] |= {
            (scene, instance, view["frame"], view["role"], view["support_px"])
            for instance, record in index.instances.items()
            for view in record["views"]
            if view["role"] != "evidence"
        }
    return views


def _rows(table: pa.Table, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[column].to_pylist() for column in columns), strict=True)


def _where(table: pa.Table, **values: str) -> pa.Table:
    for column, value in values.items():
        table = table.filter(pc.field(column) == value)
    return table


def _check_denominators(chain: Chain, folders: list[Path], views: dict[str, Keys]) -> None:
    breaches = [one for folder in folders for one in _other_denominators(folder, views)]
    more = ": the frozen instances, views and support"
    _conclude(chain, "every endpoint shares one denominator", breaches, more)


def _other_denominators(folder: Path, views: dict[str, Keys]) -> Iterator[tuple[Path, str]]:
    tables = {name: read_table(name, folder) for name in ("instances", "views", "gaps")}
    endpoints = tables["instances"].group_by(list(_ENDPOINT)).aggregate([])
    for key in sorted(_rows(endpoints, _ENDPOINT)):
        where, name = dict(zip(_ENDPOINT, key, strict=True)), "/".join(key)
        instances = {view[:2] for view in views[key[0]]}
        for table, columns, frozen in (
            ("instances", _INSTANCE, instances),
            ("views", _VIEW, views[key[0]]),
        ):
            if odd := frozen.symmetric_difference(_rows(_where(tables[table], **where), columns)):
                places = sorted({f"{scene}/{instance}" for scene, instance, *_ in odd})
                why = f"{name} departs from what was frozen for {some_of(places, 3)}"
                yield folder / f"{table}.parquet", why
        visible = _where(tables["instances"], **where | {"endpoint": ANCHOR, "status": "visible"})
        sizes = {"complete": len(instances), "conditional": len(visible)}
        gaps = _rows(_where(tables["gaps"], **where), ("measure", "population", "n_instances"))
        for measure, population, size in gaps:
            if measure in _OF_EVERY_INSTANCE and size != sizes.get(population, size):
                why = f"{name} has {size} {population} instances, not {sizes[population]}"
                yield folder / "gaps.parquet", why


def _check_pairs(chain: Chain) -> None:
    folder = chain.layout.tables
    visible = _where(read_table("instances", folder), endpoint=ANCHOR, status="visible")
    inputs: dict[tuple[str, str], dict[tuple[str, str], str | None]] = defaultdict(dict)
    for domain, by, scene, instance, digest in _rows(
        visible, ("domain", "generator", *_INSTANCE, "input_sha256")
    ):
        inputs[domain, by][scene, instance] = digest
    paired = _where(read_table("paired", folder), endpoint=ANCHOR, measure=HEADLINE.name)
    breaches, proven, unproven, left_out = [], [], [], 0
    for (domain, a), (other, b) in combinations(sorted(inputs), 2):
        if domain != other:
            continue
        first, second = inputs[domain, a], inputs[domain, b]
        digests = [(first[key], second[key]) for key in first.keys() & second.keys()]
        unknown = sum(not all(pair) for pair in digests)
        same = sum(all(pair) and pair[0] == pair[1] for pair in digests)
        mismatched, name = len(digests) - unknown - same, f"{a} and {b} in {domain}"
        expected = (same + unknown, mismatched, "yes" if same and not unknown else "unknown")
        row = _where(paired, domain=domain, generator_a=a, generator_b=b)
        if list(_rows(row, ("n_instances", "n_input_mismatch", "same_input"))) != [expected]:
            why = f"{name} had one input for {same}, two for {mismatched}, unknown for {unknown}"
            breaches.append((folder / "paired.parquet", f"{why}; the table says otherwise"))
        unproven += [f"{name}, {counted(unknown, 'instance')}"] if unknown else []
        proven += [name] if same and not unknown else []
        left_out += mismatched
    if unproven:
        chain.findings.unchecked.append(
            f"whether paired generators had one input, which is unknown for {'; '.join(unproven)}"
        )
    if proven or breaches:
        _conclude(chain, "paired generators had one input", breaches, f" ({'; '.join(proven)})")
    if left_out and not breaches:
        chain.findings.notes.append(
            f"The paired table leaves out {counted(left_out, 'pair')} whose inputs differ."
        )
