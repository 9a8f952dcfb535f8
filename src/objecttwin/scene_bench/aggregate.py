"""Means by model and paired differences, with samples as the unit that is resampled."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import write_table
from objecttwin.formats.tables.names import BENCH_TABLES
from objecttwin.formats.tables.schemas import FORMAT_VERSION, FORMAT_VERSION_KEY, TableSpec
from objecttwin.scene_bench.request import Resolved
from objecttwin.scene_bench.settings import DEFINITIONS
from objecttwin.stats.intervals import Row, Sample, with_intervals

_ENDS = ("ci_low", "ci_high", "t_low", "t_high")


def summarize(results: Sequence[Row], task: Resolved) -> dict[str, Any]:
    models, metrics = task["models"], task["metrics"]
    scores: dict[str, dict[str, Row]] = {model: {} for model in models}
    for one in results:
        if one["status"] == "scored":
            scores[one["model"]][one["sample_id"]] = one["metrics"]
    means, differences = [], []
    for model, metric in product(models, metrics):
        values = {key: one[metric] for key, one in scores[model].items()}
        means.append(({"model": model, "metric": metric}, values))
    for (a, b), metric in product(combinations(models, 2), metrics):
        common = (key for key in scores[a] if key in scores[b])
        values = {key: scores[a][key][metric] - scores[b][key][metric] for key in common}
        differences.append(({"model_a": a, "model_b": b, "metric": metric}, values))
    statistics = Statistics(**task["scene_settings"]["statistics"])
    counts = Counter((one["model"], one["status"]) for one in results)
    return {
        "metric_definitions": {name: DEFINITIONS[name] for name in metrics},
        "expected_samples": len(task["samples"]),
        "coverage": {
            model: {status: counts[model, status] for status in ("scored", "missing", "failed")}
            for model in models
        },
        "missing_rows": [one for one in results if one["status"] != "scored"],
        "by_model": _estimates(means, "mean", statistics),
        "paired": _estimates(differences, "difference", statistics),
    }


def _estimates(
    requests: Sequence[tuple[Row, dict[str, float]]], column: str, statistics: Statistics
) -> list[Row]:
    samples = [
        (head, Sample(np.array([*one.values()]), tuple(one), (1,) * len(one), None if one else ""))
        for head, one in requests
    ]
    rows = with_intervals(samples, column, statistics)
    return [
        head | {"n_samples": row["n_scenes"]} | {key: row[key] for key in (column, *_ENDS)}
        for (head, _), row in zip(samples, rows, strict=True)
    ]


def write_tables(folder: Path, results: Sequence[Row], summary: Mapping[str, Any]) -> None:
    per_sample = [
        {"model": one["model"], "sample_id": one["sample_id"], **one["metrics"]}
        | {"n_frames": len(one["times_s"])}
        for one in results
        if one["status"] == "scored"
    ]
    specs = (
        _spec(("model", "sample_id"), summary["metrics"], "n_frames"),
        _spec(("model", "metric"), ("mean", *_ENDS), "n_samples"),
        _spec(("model_a", "model_b", "metric"), ("difference", *_ENDS), "n_samples"),
    )
    marks = {key: summary[key] for key in ("renderer", "complete")}
    tables = (per_sample, summary["by_model"], summary["paired"])
    for name, spec, rows in zip(BENCH_TABLES, specs, tables, strict=True):
        write_table(name, [row | marks for row in rows], folder, spec)


def _spec(key: tuple[str, ...], numbers: Sequence[str], count: str) -> TableSpec:
    fields = [
        *(pa.field(name, pa.string(), nullable=False) for name in key),
        *((name, pa.float64()) for name in numbers),
        (count, pa.int64()),
        ("renderer", pa.string()),
        ("complete", pa.bool_()),
    ]
    return TableSpec("", key, pa.schema(fields, {FORMAT_VERSION_KEY: str(FORMAT_VERSION)}))
