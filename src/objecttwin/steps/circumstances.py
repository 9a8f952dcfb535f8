"""The facts of a run that its verdict needs, and that no table holds."""

from collections.abc import Iterable, Mapping
from typing import Any

from objecttwin.controls.table import bounds
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.jobs.records import read_record
from objecttwin.stats.verdict import Circumstances


def circumstances(layout: Layout, cells: Iterable[Mapping[str, Any]]) -> Circumstances:
    """Gathers them from the records of one or more cells, and of those cells' scenes."""
    baselines, excluded, up_warnings = {}, {}, []
    scenes: dict[str, dict[str, Any]] = {}
    for record in cells:
        task = record["task"]
        domain, generator = task["domain"], task["generator"]
        excluded |= task["excluded"]
        up_warnings += record.get("up_warnings", [])
        if domain not in scenes:
            scenes[domain] = {one: _scene(layout, domain, one) for one in task["scenes"]}
        for scene in task["scenes"][:1]:
            scored = read_record(layout.provenance(job_name("score", domain, scene, generator)))
            if kind := scored["task"]["settings"].get("baseline"):
                baselines[generator] = kind
    confidence = task["statistics"]["confidence"]
    return Circumstances(confidence, baselines, bounds(), scenes, excluded, up_warnings)


def _scene(layout: Layout, domain: str, scene: str) -> dict[str, Any]:
    index = SceneIndex(layout.frozen(domain, scene))
    return {
        "agreement": index.record.get("agreement"),
        "tolerance_m": index.record["tolerance_m"],
        "occlusion": index.study["occlusion"],
    }
