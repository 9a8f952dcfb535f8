"""Why an object scored poorly, from its measurements. docs/verdict.md states the rules."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from objecttwin.formats.tables.terms import (
    ANCHOR,
    AS_GIVEN,
    BEST_POSE,
    BEST_STRETCH,
    BOUNDS_ANCHOR,
    FITTED,
    KEY,
    SCAN,
)
from objecttwin.report.results import Results, Row, instance_of
from objecttwin.stats.wording import grouped

Kind = Literal[
    "missing",
    "badly placed",
    "wrong proportions",
    "wrong shape",
    "extra geometry",
    "poor scan",
    "unclear",  # nothing was fitted, so placement and shape cannot be told apart
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A good score is at least this share of the scan's own.
_GOOD = {"fscore": 0.9, "mask_iou": 0.8}
_FAR_OFF, _MENDED = 0.85, 0.3  # of a good score: an anchor is under one, and a fit adds the other
_FLAWLESS = 0.97  # of the scan's score
_OFF_GROUND_M = 0.03
_POOR_SCAN_IOU = 0.75
# Of the scan's outline. The lower suffices where the mesh goes on past the scan.
_CUT, _SURELY_CUT = 0.03, 0.13
_STRETCH, _GAIN, _SURE_GAIN = 1.15, 0.35, 0.7
# A mesh with something extra covers the object, and lies this many times farther from the scan
# than the scan does from it.
_COVERED, _FARTHER = 0.85, 2.0
_MATCHES = "It matches what the cameras saw"


class Cause(NamedTuple):
    kind: Kind | None  # None for a good score
    sentence: str  # plain text, with the figures behind it


def causes_of(results: Results) -> dict[tuple[str, str, str, str], Cause]:
    """Gives every cause, by domain, scene, instance and generator."""
    scans = {instance_of(row): row for row in results.rows("instances", endpoint=SCAN)}
    assets = grouped(results.rows("instances"), *KEY[:4])
    contacts = grouped(results.rows("contacts", endpoint=AS_GIVEN), *KEY[:4])

    def judged(key: tuple[str, str, str, str]) -> Cause:
        rows = {one["endpoint"]: one for one in assets[key]}
        return cause_of(rows, scans[key[:3]], *contacts.get(key, ()))

    causes = {key: judged(key) for key in assets if key[3] != SCAN}
    # A scan on which one generator scores well is no excuse for another.
    for key, cause in causes.items():
        if cause.kind is None and key[3] not in results.baselines:
            scans[key[:3]] = scans[key[:3]] | {"cut_edge_share": None}
    return causes | {key: judged(key) for key in causes if causes[key].kind == "poor scan"}


def cause_of(rows: Mapping[str, Row], scan: Row, contact: Row | None = None) -> Cause:
    """Judges one generator's asset for one instance, from its `instances` rows by endpoint.

    `contact` is its row of `contacts` where the generator put it, if the study has one.
    """
    if rows[ANCHOR]["status"] in ("missing", "invalid"):
        return _missing(rows[ANCHOR])
    if scan["mask_iou"] < _POOR_SCAN_IOU:
        return Cause(
            "poor scan",
            "The scan itself disagrees with the depth, so no score here says much: its own "
            f"outline overlaps the object's by only {scan['mask_iou']:.0%}.",
        )
    # Even a perfect mesh is placed off centre by `anchor`, which is no fault of its own.
    start = rows.get(AS_GIVEN) or max(
        rows[ANCHOR], rows.get(BOUNDS_ANCHOR, rows[ANCHOR]), key=lambda row: _merit(row, scan)
    )
    fitted = rows.get(FITTED) or rows.get(BEST_POSE)
    if fitted is None or fitted["status"] == "failed":
        return _unfitted(start, fitted, scan)
    if AS_GIVEN in rows:
        lost, left = _score(fitted) - _score(start), _score(scan) - _score(fitted)
        if _merit(start, scan) < 1 and (_merit(fitted, scan) >= 1 or lost > left):
            kind, sentence = _misplaced("Where the generator put it", start, fitted, scan)
            return Cause(kind, sentence + _height(contact))
    if max(_merit(start, scan), _merit(fitted, scan)) < 1:
        return _misshapen(rows, fitted, scan)
    if _merit(start, scan) < min(_FAR_OFF, _merit(fitted, scan) - _MENDED):
        # These throw an anchor off, even where a fit can live with them.
        if found := _proportions_or_debris(rows, fitted, scan) or _surplus(fitted, scan):
            return found
        kind, sentence = _misplaced("Placed by the scan's centre and size", start, fitted, scan)
        return Cause(kind, f"{sentence} It may also reach past the object, where no camera saw.")
    if _merit(fitted, scan) < 1:
        return Cause(None, f"{_MATCHES} unfitted ({_figures(start)}); the fit did worse.")
    return Cause(None, f"{_MATCHES}: {_figures(fitted)}.")


def _score(row: Row) -> float:
    return float(row["mask_iou"] if row.get("fscore") is None else row["fscore"])


def _merit(row: Row, scan: Row) -> float:
    """Gives 1 or more for a score that is good by every measure that was taken."""
    taken = (name for name in _GOOD if row.get(name) is not None and scan.get(name))
    return float(min(row[name] / (_GOOD[name] * scan[name]) for name in taken))


def _figures(row: Row) -> str:
    outline = f"outline overlap {row['mask_iou']:.0%}"
    return outline if row.get("fscore") is None else f"F-score {row['fscore']:.2f}, {outline}"


def _missing(row: Row) -> Cause:
    if row.get("in_frame") is False:
        return Cause("missing", "The object is not in the one image that this method saw.")
    what = "gave no mesh" if row["status"] == "missing" else "gave a file that cannot be used"
    why = "" if row["note"] in (None, "no file") else f" ({row['note'].rstrip('.')})"
    return Cause("missing", f"The generator {what} for this object{why}, so it scores 0.")


def _unfitted(start: Row, failed: Row | None, scan: Row) -> Cause:
    if _merit(start, scan) >= 1:
        return Cause(None, f"{_MATCHES}: {_figures(start)}.")
    if failed and failed["endpoint"] == FITTED:
        return Cause("wrong shape", f"The mesh could not be fitted at all ({failed['note']}).")
    return Cause(
        "unclear",
        f"It scores poorly ({_figures(start)}). It was not fitted, so that may be its placement "
        "or its shape.",
    )


def _misplaced(where: str, start: Row, fitted: Row, scan: Row) -> Cause:
    more = "" if _merit(fitted, scan) >= 1 else " Its shape is off too, but that costs less."
    return Cause(
        "badly placed",
        f"{where}, it is off ({_figures(start)}). Turned, moved and scaled to fit, it "
        f"does better ({_figures(fitted)}).{more}",
    )


def _height(contact: Row | None) -> str:
    height_m = contact["height_m"] if contact else None
    if height_m is None or abs(height_m) < _OFF_GROUND_M:
        return ""
    how = "floated {:.0f} cm above" if height_m > 0 else "was sunk {:.0f} cm into"
    return f" It {how.format(100 * abs(height_m))} what should hold it."


def _misshapen(rows: Mapping[str, Row], fitted: Row, scan: Row) -> Cause:
    if found := _proportions_or_debris(rows, fitted, scan):
        return found
    figures = _at_best(fitted)
    out_m, back_m = fitted.get("accuracy_m"), fitted.get("completeness_m")
    cut = scan.get("cut_edge_share") or 0
    if cut >= _SURELY_CUT or (cut >= _CUT and out_m and back_m and out_m > back_m):
        return Cause(
            "poor scan",
            f"{figures} But the scan seems to lack part of the object: along {cut:.0%} of its "
            "outline, it stops where the surface in the depth runs on.",
        )
    if found := _surplus(fitted, scan):
        return found
    gain = fitted.get("stretch_gain")
    tried = "" if gain is None or gain >= _GAIN else ", and a stretch would not mend it"
    is_near = _score(fitted) >= _GOOD["fscore"] * _score(scan)
    how = "It is close, but its outline differs" if is_near else "It is another shape"
    return Cause("wrong shape", f"{figures} {how}{tried}.{_reshaping(rows)}")


def _surplus(fitted: Row, scan: Row) -> Cause | None:
    out_m, back_m = fitted.get("accuracy_m"), fitted.get("completeness_m")
    if not (out_m and back_m) or _score(fitted) >= _FLAWLESS * _score(scan):
        return None
    if fitted["coverage"] < _COVERED or out_m <= _FARTHER * back_m:
        return None
    return Cause(
        "extra geometry",
        f"{_at_best(fitted)} It covers {fitted['coverage']:.0%} of the object, but has surface "
        f"where the object has none: it lies {100 * out_m:.1f} cm from the scan on average, and "
        f"the scan only {100 * back_m:.1f} cm from it.",
    )


def _at_best(fitted: Row) -> str:
    return f"At its best fit: {_figures(fitted)}."


def _proportions_or_debris(rows: Mapping[str, Row], fitted: Row, scan: Row) -> Cause | None:
    stretch, gain = fitted.get("stretch") or 1, fitted.get("stretch_gain") or 0
    debris, figures = fitted["debris"], _at_best(fitted)
    if debris and not debris.startswith("removed") and gain < _SURE_GAIN:
        return Cause("extra geometry", f"{figures} {debris} Try the generator's remove_debris.")
    if stretch >= _STRETCH and gain >= _GAIN:
        return Cause(
            "wrong proportions",
            f"{figures} Stretching one side by {stretch - 1:.0%} against another mends {gain:.0%} "
            "of the misfit.",
        )
    # That control sees the views that score it, so it must mend nearly all.
    best = rows.get(BEST_STRETCH)
    if best and _merit(best, scan) >= 1 > max(
        _merit(one, scan) for one in (fitted, rows[BEST_POSE])
    ):
        mended = f"Stretched along its axes, it matches the object: {_figures(best)}."
        return Cause("wrong proportions", f"{figures} {mended}")
    return None


def _reshaping(rows: Mapping[str, Row]) -> str:
    before, after = (rows.get(one, {}).get("novel_fscore") for one in (FITTED, "reshaped"))
    if before is None or after is None:
        return ""
    return f" Reshaping takes its F-score from {before:.2f} to {after:.2f} on views kept apart."
