"""The section on how the placed assets meet the room: which float, sink, overlap or would tip."""

from collections.abc import Iterator, Sequence
from statistics import median

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import GROUNDED, endpoint_order
from objecttwin.report.blocks import Section, Table
from objecttwin.report.results import Results, Row
from objecttwin.stats.wording import grouped

# A smaller gap or overlap is within a scan's noise.
_SLACK_M = 0.01
_MOST_OBJECTS = 50
_FAULTS = ("float", "sink", "overlap", "would tip", "holder unknown")
_PLACES = {
    "floor": "the floor",
    "wall": "a wall",
    "ceiling": "the ceiling",
    "rest": "the rest of the scan",
    "unknown": "not known",
}


def section(results: Results) -> Section | None:
    if not (results.folder / "contacts.parquet").exists():
        return None
    if not (cells := results.by_cell("contacts")):
        return None
    order, totals, findings, shown = endpoint_order(results.bounds), [], [], []
    for cell, rows in cells.items():
        groups = grouped(rows, "endpoint")
        at = {name: groups[name] for name in sorted(groups, key=order)}
        totals += [[results.title(cell), name, *_totals(own)] for name, own in at.items()]
        best = max(at, key=lambda name: (_n_sound(at[name]), name in GROUNDED))
        told = dict.fromkeys([next(iter(at)), best])
        counts = [f"{_n_sound(at[name])} of {len(at[name])} at {name}" for name in told]
        findings.append(
            f"{results.title(cell)}: the objects that stand are {', and '.join(counts)}."
        )
        shown += [row for name in told for row in at[name] if _faults(row)]
    header = ["Generator", "Endpoint", "Objects", "Stand", *map(str.capitalize, _FAULTS)]
    caption = (
        "How many objects stand, and why the others do not. One object may have several faults"
    )
    summary = Table("contacts", caption, [*header, "Median distance (cm)"], totals, 2, is_open=True)
    return Section(
        "contacts",
        "Do the objects stand in the room?",
        f"An object stands if it is within {100 * _SLACK_M:g} cm of what holds it in the capture, "
        "overlaps nothing else by more than that, and has its centre of mass over its base. One "
        "that hangs need not balance. The control grounded moves each object until it stands.",
        None,
        [summary, *([_worst(results, shown)] if shown else [])],
        findings,
    )


def _faults(row: Row) -> list[str]:
    height_m = row["height_m"] or 0
    is_in_holder = (row["penetrates"], row["penetrates_instance"]) in {
        (row["rests_on"], row["rests_on_instance"]),
        ("scan", row["rests_on_instance"]),
    }
    is_sunk = height_m < -_SLACK_M
    found = (
        height_m > _SLACK_M or _is_beside(row),
        is_sunk,
        row["penetration_m"] > _SLACK_M and not (is_in_holder and is_sunk),
        row["is_balanced"] is False,
        row["rests_on"] == "unknown",
    )
    return [fault for fault, is_found in zip(_FAULTS, found, strict=True) if is_found]


def _is_beside(row: Row) -> bool:
    return row["height_m"] is None and row["is_balanced"] is False


def _n_sound(rows: Sequence[Row]) -> int:
    return sum(not _faults(row) for row in rows)


def _totals(rows: Sequence[Row]) -> Iterator[str]:
    faults = [fault for row in rows for fault in _faults(row)]
    yield from map(str, (len(rows), _n_sound(rows), *map(faults.count, _FAULTS)))
    gaps_m = [abs(row["height_m"]) for row in rows if row["height_m"] is not None]
    yield _cm(median(gaps_m) if gaps_m else None)


def _worst(results: Results, rows: Sequence[Row]) -> Table:
    def badness(row: Row) -> tuple[bool, float]:
        # What grounding could not mend comes first.
        size_m = max(abs(row["height_m"] or 0), row["penetration_m"])
        return row["endpoint"] in GROUNDED, size_m

    worst = sorted(rows, key=badness, reverse=True)[:_MOST_OBJECTS]
    lines = [
        [
            results.title((row["domain"], row["generator"])),
            f"{row['scene']} / {row['instance']}",
            row["endpoint"],
            row["rests_on_instance"] or _PLACES[row["rests_on"]],
            row["penetrates_instance"] or _PLACES.get(row["penetrates"], ""),
            {True: "yes", False: "no", None: ""}[row["is_balanced"]],
            "beside it" if _is_beside(row) else _cm(row["height_m"]),
            _cm(row["penetration_m"]),
        ]
        for row in worst
    ]
    header = ["Generator", "Object", "Endpoint", "Held by", "Deepest in", "Balanced"]
    caption = (
        f"The worst {counted(len(worst), 'object')} of {len(rows):,}, at the anchor and at each "
        "generator's best endpoint. A negative height is sunk. The table contacts has them all"
    )
    return Table("contacts_worst", caption, [*header, "Height (cm)", "Depth (cm)"], lines, 6)


def _cm(metres: float | None) -> str:
    return "" if metres is None else f"{round(100 * metres, 1) + 0:.1f}"
