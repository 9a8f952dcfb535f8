"""What the page's list, object and twin views load.

`index.js` has a short row for each object, worst first. The rest is in shards, of which the page
loads one when an object is opened. Figures are text, so that the browser rounds none its own way.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR, KEY, SCAN, endpoint_order
from objecttwin.measures.depth_l1_m import MEASURE as DEPTH
from objecttwin.measures.interface import Measure
from objecttwin.report.catalogue import Catalogue, address_of
from objecttwin.report.colours import DEPTH_RANGE_TOLERANCES
from objecttwin.report.objects import Object
from objecttwin.report.results import Results, Row
from objecttwin.report.scripts import script
from objecttwin.stats.terms import TERMS, tolerance_text
from objecttwin.stats.wording import number

OBJECTS_PER_SHARD = 50
_A_CONTROL = "another method of placing the same mesh"
_SMALL_TOLERANCES = 6  # across an object
_VIEW = ("frame", "role", "mask_iou", "overlap_px", "depth_error_sum_m")


def object_scripts(catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """Gives each file's name and text."""
    yield "index.js", script(_index(catalogue))
    details, objects = _Details(catalogue), catalogue.objects
    for shard, start in enumerate(range(0, len(objects), OBJECTS_PER_SHARD)):
        some = objects[start : start + OBJECTS_PER_SHARD]
        yield f"{shard}.js", script([details.of(one) for one in some])


def _index(catalogue: Catalogue) -> dict[str, Any]:
    results, objects = catalogue.results, catalogue.objects
    endpoints = {at for one in objects for rows in one.assets.values() for at in rows}
    return {
        "perShard": OBJECTS_PER_SHARD,
        "endpoint": catalogue.basis.endpoint,
        "endpoints": [
            {"name": at, "isBound": at in results.bounds, "meaning": TERMS.get(at, _A_CONTROL)}
            for at in sorted(endpoints, key=endpoint_order(results.bounds))
        ],
        "measures": [
            {
                "name": one.name,
                "title": one.heading,
                "isHigherBetter": one.higher_is_better,
                "isShare": one.valid == (0, 1),
                "meaning": _meaning(one, results),
            }
            for one in catalogue.measures
        ],
        "generators": [
            {"name": name, "isBaseline": name in results.baselines} for name in catalogue.generators
        ],
        "objects": [
            [
                address_of(one),
                *one.place,
                one.scan["label"] or "",
                _files(catalogue, one, SCAN),
                [_listed(catalogue, one, name) for name in catalogue.generators],
            ]
            for one in objects
        ],
    }


def _meaning(measure: Measure, results: Results) -> str:
    tolerance = tolerance_text(results.scenes)
    better = "higher" if measure.higher_is_better else "lower"
    return f"{TERMS[measure.title].replace('the tolerance', tolerance)}; {better} is better"


def _files(catalogue: Catalogue, one: Object, name: str) -> list[str]:
    """Gives the stems of the pictures and of the model, each empty if there is none."""
    return [stems.get((*one.place, name), "") for stems in (catalogue.pictures, catalogue.models)]


def _listed(catalogue: Catalogue, one: Object, name: str) -> list[Any] | None:
    if not (rows := one.assets.get(name)):
        return None
    row = rows.get(catalogue.basis.endpoint)
    return [
        row and _scores(catalogue, row),
        catalogue.causes[*one.place, name].kind,
        one.is_absent(name),
        catalogue.column(one, name),
        *_files(catalogue, one, name),
    ]


def _scores(catalogue: Catalogue, row: Row) -> list[str]:
    return [number(row[measure.name], measure.digits) for measure in catalogue.measures]


def _if_small(extent_m: float, tolerance_m: float) -> str:
    if extent_m >= _SMALL_TOLERANCES * tolerance_m:
        return ""
    return (
        f"This object is only {100 * extent_m:.0f} cm across, so almost any mesh lies within "
        f"{100 * tolerance_m:g} cm of it and gets a high F-score. Go by the outline's overlap "
        "(MaskIoU), or lower the domain's tolerance_m."
    )


class _Details:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._results = catalogue, catalogue.results
        self._gates = {
            tuple(row[part] for part in KEY): row["verdict"]
            for row in self._results.rows("control_evidence")
        }
        # By column: this is the largest table by far. Its rows are sorted by frame.
        columns = read_table("views", self._results.folder).select([*KEY, *_VIEW]).to_pydict()
        keys = zip(*(columns[one] for one in KEY), strict=True)
        self._views: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for key, *view in zip(keys, *(columns[one] for one in _VIEW), strict=True):
            self._views[key].append(view)

    def of(self, one: Object) -> dict[str, Any]:
        domain, scene_id, instance = one.place
        scene = self._results.scenes[domain][scene_id]
        subject = shlex.quote("/".join(one.place))
        return {
            "scan": _scores(self._catalogue, one.scan),
            # A frame's id may have more digits than a JavaScript number keeps.
            "views": [
                [str(frame), role] for frame, role, *_ in self._views[*one.place, SCAN, SCAN]
            ],
            "range": f"{100 * DEPTH_RANGE_TOLERANCES * scene['tolerance_m']:g} cm",
            "small": _if_small(scene["extents_m"][instance], scene["tolerance_m"]),
            "lineage": [
                ("Crop", scene["crops"][instance]),
                ("Protocol", f"{one.scan['protocol']}, tolerance {scene['tolerance_m']:g} m"),
                ("In full", f"objecttwin audit RESULTS --instance {subject}"),
            ],
            "assets": [
                self._asset(one, name, scene) if name in one.assets else None
                for name in self._catalogue.generators
            ],
        }

    def _asset(self, one: Object, name: str, scene: Mapping[str, Any]) -> dict[str, Any]:
        rows, baseline = one.assets[name], self._results.baselines.get(name)
        row, built = rows[ANCHOR], baseline and f"the baseline {baseline}, built from the scan"
        lineage = (
            ("Asset", built or scene["assets"][name].get(one.place[2])),
            ("Asset SHA-256", row["asset_sha256"]),
            ("Input SHA-256", row["input_sha256"]),
            ("Debris", row["debris"]),
            ("Yaw", "ambiguous" if row["yaw_ambiguous"] else None),
            ("Record", f"provenance/{job_name('score', *one.place[:2], name)}.json"),
        )
        return {
            "cause": self._catalogue.causes[*one.place, name].sentence,
            "note": row["note"],
            "endpoints": [self._endpoint((*one.place, name, at), rows[at]) for at in rows],
            "lineage": [fact for fact in lineage if fact[1]],
        }

    def _endpoint(self, key: tuple[str, ...], row: Row) -> dict[str, Any]:
        gate = self._gates.get(key)
        remarks = (
            row["status"] != "visible" and row["status"].replace("_", " "),
            gate and f"gate: {gate}",
            row["status"] == "failed" and row["note"],
        )
        return {
            "name": row["endpoint"],
            "scores": _scores(self._catalogue, row),
            "remark": "; ".join(filter(None, remarks)),
            "views": [
                [number(iou), number(error_m / overlap if overlap else None, DEPTH.digits)]
                for _, _, iou, overlap, error_m in self._views[key]
            ],
        }
