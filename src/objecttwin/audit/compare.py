"""What differs between two results folders, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from objecttwin.audit.chain import Chain
from objecttwin.audit.findings import section
from objecttwin.audit.values import changed_code, changed_settings, pairs
from objecttwin.base.digests import digest_if_readable
from objecttwin.base.names import counted, some_of
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import ANCHOR, DEPTH_ORIGIN
from objecttwin.measures.table import measures_in

_SIDES = "there is", "here is"
_WHY_SHOWN = 40


def comparison(ours: Chain, theirs: Chain) -> list[str]:
    files: list[str] = []
    numbers: list[str] = []
    reasons: dict[str, list[str]] = defaultdict(list)
    for job in dict.fromkeys([*ours.links, *theirs.links]):
        if job not in ours.links or job not in theirs.links:
            reasons[f"job: recorded only {'here' if job in ours.links else 'there'}"].append(job)
            continue
        here, there = ours.record(job), theirs.record(job)
        for reason in _reasons(there, here):
            reasons[reason].append(job)
        is_intact = True
        for name in sorted(here["published"].keys() | there["published"].keys()):
            found = set()
            for side, chain, record in (("here", ours, here), ("there", theirs, there)):
                found.add(digest := digest_if_readable(chain.layout.root / name))
                if record["published"].get(name, digest) != digest:
                    reasons[f"altered or lost {side} since the run: {name}"].append(job)
                    is_intact = False
            files += [name] if len(found) > 1 else []
        if is_intact and ours.links[job].step == "cell" and here["published"] != there["published"]:
            cell = here["task"]["domain"], here["task"]["generator"]
            numbers += _numbers(theirs.layout.cell(*cell), ours.layout.cell(*cell), "/".join(cell))
    what = [f"{counted(len(files), 'file')}: {some_of(reversed(files), 6)}"] if files else []
    why = [f"{reason} [{some_of(jobs, 2)}]" for reason, jobs in reasons.items()]
    why += [f"{kind} there: {path}" for kind, path in theirs.findings.faults]
    if files and not why:
        why.append(
            "no recorded setting, input, code or library: the machines may round differently"
        )
    # Many inputs must not crowd out the one setting.
    why.sort(key=lambda line: line.startswith("input"))
    if len(why) > _WHY_SHOWN:
        why[_WHY_SHOWN:] = [f"and {len(why) - _WHY_SHOWN:,} more"]
    return [
        f"Here is {ours.layout.root}, and there is {theirs.layout.root}.",
        *section("What differs:", [*numbers, *what] or ["no file that both folders have"]),
        *section("Why:" if files else "What differs in how they were made:", why),
    ]


def _reasons(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for pair in changed_settings(old["task"], new["task"]):
        yield f"setting: {pair.told(*_SIDES)}"
    before, now = (
        {name: one for name, one in record["sources"].items() if one["sha256"]}
        for record in (old, new)
    )
    for name in dict.fromkeys([*now, *before]):
        if name not in before or name not in now:
            side, sources = ("here", now) if name in now else ("there", before)
            yield f"input: {sources[name]['path']} was read only {side}"
        elif before[name]["sha256"] != now[name]["sha256"]:
            yield f"input: {now[name]['path']} has other content"
    for pair in changed_code(old["code"], new["code"]):
        is_ours = pair.keys == ("code",)
        yield "code: ObjectTwin's own differs" if is_ours else f"library: {pair.told(*_SIDES)}"


def _keyed(table: str, folder: Path) -> dict[str, dict[str, Any]]:
    rows = read_table(table, folder).to_pylist()
    return {"/".join(row[part] for part in TABLES[table].key): row for row in rows}


def _numbers(theirs: Path, ours: Path, cell: str) -> Iterator[str]:
    gaps = [_keyed("gaps", folder) for folder in (theirs, ours)]
    in_both = measures_in(row for key, row in gaps[0].items() if key in gaps[1])
    old, new = (_keyed("instances", folder) for folder in (theirs, ours))
    changed = {
        "{scene}/{instance}".format(**old.get(key) or new[key])
        for key in old.keys() | new.keys()
        if any(old.get(key, {}).get(one.name) != new.get(key, {}).get(one.name) for one in in_both)
    }
    if changed:
        names = some_of(sorted(changed), 5)
        yield f"{cell}: the scores of {counted(len(changed), 'instance')}: {names}"
    old, new = gaps
    for key in filter(lambda key: key in old and new[key]["endpoint"] == ANCHOR, new):
        figures = (pair for pair in pairs(old[key], new[key]) if pair.keys != (DEPTH_ORIGIN,))
        if any(pair.old != pair.new for pair in figures):
            yield (
                f"{cell}: the {new[key]['population']} {new[key]['measure']} gap is "
                f"{_gap(old[key])} there, and {_gap(new[key])} here"
            )


def _gap(row: Mapping[str, Any]) -> str:
    gap, low, high = (
        "null" if row[key] is None else f"{row[key]:.4f}" for key in ("gap", "ci_low", "ci_high")
    )
    return f"{gap} [{low}, {high}]"
