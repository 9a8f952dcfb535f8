"""The instance browser's data, as scripts: a page opened from a file may fetch nothing else.

`index.js` has a short row for each instance and generator, worst first. The rest is in shards,
of which the page loads one when an instance is opened.
"""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR, SCAN, endpoint_order
from objecttwin.measures.depth_l1_m import MEASURE as DEPTH
from objecttwin.report.colours import DEPTH_RANGE_TOLERANCES
from objecttwin.report.results import Results, Row, gap_of, instance_of
from objecttwin.stats.wording import grouped, number

ROWS_PER_SHARD = 250
_KEY = ("domain", "scene", "instance", "generator")
_VIEW = ("frame", "role", "mask_iou", "overlap_px", "depth_error_sum_m")

Key = tuple[str, str, str, str]  # domain, scene, instance, generator
# With no asset there is only the crop to show, so those take at most one turn in this many.
_TURNS_PER_ABSENT = 4


def key_of(row: Mapping[str, Any]) -> Key:
    return *instance_of(row), row["generator"]


def scripts(results: Results, pictures: Mapping[Key, str]) -> Iterator[tuple[str, str]]:
    """Gives each file's name and text. `pictures` has the sheets' stem, for rows with any."""
    rows = results.anchored
    index = [
        [
            *key_of(row),
            row["label"] or "",
            row["status"],
            number(row["gap"]),
            _scores(results, row),
            pictures.get(key_of(row), ""),
        ]
        for row in rows
    ]
    yield "index.js", _call("showInstances", index, ROWS_PER_SHARD)
    details = _Details(results)
    for shard, start in enumerate(range(0, len(rows), ROWS_PER_SHARD)):
        some = [details.of(row) for row in rows[start : start + ROWS_PER_SHARD]]
        yield f"{shard}.js", _call("takeShard", shard, some)


def _call(function: str, *arguments: Any) -> str:
    return f"{function}(...{json.dumps(arguments, separators=(',', ':'))});\n"


def _scores(results: Results, row: Row) -> list[str]:
    """Writes a row's measures as text, so that the browser rounds nothing its own way."""
    return [number(row[measure.name], measure.digits) for measure in results.listed_measures]


class _Details:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._endpoints = grouped(results.rows("instances"), *_KEY)
        self._verdicts = {
            (*key_of(row), row["endpoint"]): row["verdict"]
            for row in results.rows("control_evidence")
        }
        # By column: this is the largest table by far. Its rows are sorted by frame.
        columns = read_table("views", results.folder).to_pydict()
        keys = zip(*(columns[one] for one in (*_KEY, "endpoint")), strict=True)
        self._views: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for key, *view in zip(keys, *(columns[one] for one in _VIEW), strict=True):
            if key[3] != SCAN:
                self._views[key].append(view)

    def of(self, row: Row) -> dict[str, Any]:
        key = key_of(row)
        scene = self._results.scenes[row["domain"]][row["scene"]]
        order = endpoint_order(self._results.bounds)
        endpoints = sorted(self._endpoints[key], key=lambda one: order(one["endpoint"]))
        return {
            "scan": _scores(self._results, row["scan"]),
            "endpoints": [self._endpoint(key, one, row["scan"]) for one in endpoints],
            # A frame's id may have more digits than a JavaScript number keeps.
            "views": [[str(frame), role] for frame, role, *_ in self._views[*key, ANCHOR]],
            "range": f"{100 * DEPTH_RANGE_TOLERANCES * scene['tolerance_m']:g} cm",
            "note": row["note"],
            "lineage": [one for one in self._lineage(row, scene) if one[1]],
        }

    def _endpoint(self, key: Key, row: Row, scan: Row) -> dict[str, Any]:
        verdict = self._verdicts.get((*key, row["endpoint"]))
        remarks = verdict and f"gate: {verdict}", row["status"] == "failed" and row["note"]
        return {
            "name": row["endpoint"],
            "isBound": row["endpoint"] in self._results.bounds,
            "status": row["status"],
            "scores": [number(gap_of(row, scan)), *_scores(self._results, row)],
            "remark": "; ".join(filter(None, remarks)),
            "views": [
                [number(iou), number(error_m / overlap if overlap else None, DEPTH.digits)]
                for _, _, iou, overlap, error_m in self._views[*key, row["endpoint"]]
            ],
        }

    def _lineage(self, row: Row, scene: Mapping[str, Any]) -> list[tuple[str, str | None]]:
        domain, scene_id, instance, generator = key_of(row)
        baseline = self._results.baselines.get(generator)
        asset = baseline and f"the baseline {baseline}, built from the scan"
        subject = shlex.quote("/".join((domain, scene_id, instance)))
        return [
            ("Crop", scene["crops"][instance]),
            ("Input SHA-256", row["input_sha256"]),
            ("Asset", asset or scene["assets"][generator].get(instance)),
            ("Asset SHA-256", row["asset_sha256"]),
            ("Debris", row["debris"]),
            ("Yaw", "ambiguous" if row["yaw_ambiguous"] else None),
            ("Protocol", f"{row['protocol']}, tolerance {scene['tolerance_m']:g} m"),
            ("Record", f"provenance/{job_name('score', domain, scene_id, generator)}.json"),
            ("In full", f"objecttwin audit RESULTS --instance {subject}"),
        ]


def to_picture(worst_first: Sequence[Row], most: int) -> list[Row]:
    """Chooses the rows that get pictures. The cells take turns, each giving its worst left."""
    taken: Counter[tuple[str, str, bool]] = Counter()
    turns = []
    for row in worst_first:
        is_absent = row["status"] in ("missing", "invalid")
        queue = row["domain"], row["generator"], is_absent
        turns.append(taken[queue] * (_TURNS_PER_ABSENT - 1) + 0.5 if is_absent else taken[queue])
        taken[queue] += 1
    order = sorted(range(len(turns)), key=turns.__getitem__)
    return [worst_first[n] for n in sorted(order[:most])]
