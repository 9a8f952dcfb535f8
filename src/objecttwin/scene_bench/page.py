"""The scene benchmark's page: the means, the paired differences, and every sample's pictures."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from objecttwin.formats.layout import Layout
from objecttwin.report.blocks import Forest, Group, Line, estimate_marks
from objecttwin.report.page import environment
from objecttwin.scene_bench.printout import NOT_COMPARABLE
from objecttwin.scene_bench.settings import IMAGE_METRICS
from objecttwin.stats.wording import grouped, interval, number

Row = Mapping[str, Any]
_WIDTH, _HEIGHT, _MARGIN = 400, 300, 14
# A view from above, in front and a little to one side: the picture's right, then its down.
_PICTURE_FROM_WORLD = np.array([[0.966, 0, -0.259], [0.166, -0.766, 0.621]])
# One line along all twelve edges of a box's corners.
_ROUND_A_BOX = (0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4)


def page(summary: Row, results: Sequence[Row], layout: Layout) -> str:
    by_sample = sorted(results, key=lambda one: (one["sample_id"], one["model"]))
    cards = [_card(one, layout, bool(summary["renderer"])) for one in by_sample]
    settings = summary["settings"]
    template = environment().get_template("scene_bench.html")
    return template.render(
        summary=summary,
        settings={key: json.dumps(one, ensure_ascii=False) for key, one in settings.items()},
        means=_forests(summary, "by_model", "mean", "{model}"),
        paired=_forests(summary, "paired", "difference", "{model_a} minus {model_b}"),
        samples=grouped(cards, "sample_id").items(),
        not_comparable=NOT_COMPARABLE,
    )


def _forests(summary: Row, table: str, column: str, label: str) -> list[Forest]:
    """Draws the IoUs on one axis, and each image metric on its own. A row fills in `label`."""
    level = f"{100 * summary['settings']['statistics']['confidence']:g}%"
    by_axis: dict[str, list[Group]] = {}
    for metric, rows in grouped(summary[table], "metric").items():
        lines = []
        for row in rows:
            values = number(row[column]), interval(row, "ci"), interval(row, "t")
            marks = estimate_marks(row, column)
            lines.append(Line(label.format_map(row), marks, [*values, str(row["n_samples"])]))
        meaning = summary["metric_definitions"][metric] if column == "mean" else ""
        axis = metric if metric in IMAGE_METRICS else "IoU"
        by_axis.setdefault(axis, []).append(Group(metric, lines, meaning))
    columns = [column, f"{level} bootstrap", f"{level} t", "samples"]
    legend = {"point": column, "ci": "bootstrap interval", "t": "t interval"}
    return [
        Forest(axis, columns, groups, {} if at else legend)
        for at, (axis, groups) in enumerate(by_axis.items())
    ]


def _card(result: Row, layout: Layout, has_renders: bool) -> dict[str, Any]:
    if result["status"] != "scored":
        return dict(result)
    folder = layout.bench_sample(result["model"], result["sample_id"])
    link = quote(os.fsencode(os.path.relpath(folder, layout.report)))
    return {**result, "link": link, "has_renders": has_renders, "boxes": _boxes(result)}


def _boxes(result: Row) -> list[dict[str, Any]]:
    """Draws both scenes' least boxes as lines in one picture, each with its match's IoU."""
    listed = [
        (role, at, one) for role in ("truth", "prediction") for at, one in enumerate(result[role])
    ]
    corners = np.array([one["corners"] for _, _, one in listed])
    flat = np.einsum("ij,nkj->nki", _PICTURE_FROM_WORLD, corners)
    low, high = flat.min(axis=(0, 1)), flat.max(axis=(0, 1))
    sides = np.array([_WIDTH, _HEIGHT])
    flat = (flat - (low + high) / 2) * ((sides - 2 * _MARGIN) / (high - low)).min() + sides / 2
    ious = {
        (role, match[role]): match["iou"]
        for match in result["matches"]["obb"]
        for role in ("truth", "prediction")
    }
    return [
        {
            "role": role,
            "name": one["name"],
            "iou": ious.get((role, at)),
            "points": " ".join(f"{x:.0f},{y:.0f}" for x, y in points[list(_ROUND_A_BOX)]),
            "middle": points.mean(axis=0).round().tolist(),
        }
        for (role, at, one), points in zip(listed, flat, strict=True)
    ]
