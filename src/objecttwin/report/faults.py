"""Why an object scored poorly, from its measurements."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from objecttwin.formats.tables.terms import ANCHOR, FITTED, SCAN
from objecttwin.report.results import Results, Row, instance_of
from objecttwin.stats.wording import grouped

Kind = Literal[
    "missing", "badly placed", "wrong proportions", "wrong shape", "extra geometry", "poor scan"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
_GOOD = 0.85


class Cause(NamedTuple):
    kind: Kind | None  # None for a good score
    sentence: str  # plain text, with the figures behind it


def cause_of(rows: Mapping[str, Row], scan: Row) -> Cause:
    """Judges one generator's asset for one instance, from its `instances` rows by endpoint."""
    placed = rows.get("as_given", rows[ANCHOR])
    if placed["status"] in ("missing", "invalid"):
        return Cause("missing", "There is no usable mesh for this object.")
    own, best = placed["mask_iou"], rows.get(FITTED, placed)["mask_iou"]
    if scan["mask_iou"] < _GOOD:
        return Cause("poor scan", f"The scan itself overlaps the object by {scan['mask_iou']:.0%}.")
    if best < _GOOD:
        return Cause("wrong shape", f"At best, its outline overlaps the object's by {best:.0%}.")
    if own < _GOOD:
        return Cause("badly placed", f"Fitting lifts its overlap from {own:.0%} to {best:.0%}.")
    return Cause(None, f"Its outline overlaps the object's by {best:.0%}.")


def causes_of(results: Results) -> dict[tuple[str, str, str, str], Cause]:
    """Gives every cause, by domain, scene, instance and generator."""
    scans = {instance_of(row): row for row in results.rows("instances", endpoint=SCAN)}
    assets = grouped(results.rows("instances"), "domain", "scene", "instance", "generator")
    return {
        key: cause_of({row["endpoint"]: row for row in rows}, scans[key[:3]])
        for key, rows in assets.items()
        if key[3] != SCAN
    }
