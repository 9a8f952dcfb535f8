"""The results behind a report, from made-up rows of the instances table."""

from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table, write_table
from objecttwin.report.results import Results
from objecttwin.stats.compute import all_statistics, ranking_statistics

_KEY = ("domain", "scene", "instance", "generator", "endpoint")


def made_up_results(
    folder, rows, agreement=None, warnings=(), baselines=None, n_views=1, bounds=()
):
    settings, instances = Statistics(replicates=100), as_table("instances", rows)
    scans = [row for row in rows if row["generator"] == "scan"]
    counts = {"support_px": 100, "render_px": 50, "overlap_px": 50, "depth_error_sum_m": 0.5}
    tables = all_statistics(instances, settings) | {
        "instances": instances,
        "inventory": [{part: row[part] for part in _KEY[:3]} | {"included": True} for row in scans],
        "views": [
            {part: row[part] for part in (*_KEY, "mask_iou")} | counts | view
            for row in rows
            for view in ({"frame": frame, "role": "novel"} for frame in range(n_views))
        ],
        "control_evidence": [],
        "control_gates": [],
    }
    tables |= ranking_statistics(instances, settings, Ranking())
    for name, table in tables.items():
        write_table(name, table, folder)
    assets, scenes = {row["generator"]: {} for row in rows}, {}
    facts = {"agreement": agreement, "tolerance_m": 0.05, "occlusion": "recorded", "assets": assets}
    for row in scans:
        own = scenes.setdefault(row["domain"], {})
        scene = own.setdefault(row["scene"], facts | {"crops": {}, "extents_m": {}})
        scene["crops"][row["instance"]], scene["extents_m"][row["instance"]] = "frame 0", 0.2
    summary = {"objecttwin": "0", "statistics": settings.model_dump(), "excluded": {}}
    return Results(folder, summary | {"warnings": [*warnings]}, baselines or {}, bounds, scenes)
