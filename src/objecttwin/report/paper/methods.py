"""A methods paragraph: what this run did, with its own settings and versions."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from objecttwin.base.names import counted, listed
from objecttwin.formats.settings import Protocol
from objecttwin.formats.tables.terms import FITTED, origins_of_domains
from objecttwin.report.latex import paragraph
from objecttwin.report.objects import Basis
from objecttwin.report.results import Results
from objecttwin.report.scales import scaled_scenes
from objecttwin.stats.depth_notices import depth_notices

Settings = Mapping[str, Any]

_BASELINES = {
    "box": "the scan's smallest upright box",
    "hull": "the scan's convex hull",
    "extrusion": "an extrusion of the source view's silhouette",
}
_MEANINGS = {
    "mask_iou": "MaskIoU is the intersection over union of the asset's visible silhouette and the "
    "pixels where the scan agrees with the {depth}, averaged over the views.",
    "depth_l1_m": "Depth L1 is the mean absolute depth error where the two overlap.",
    "fscore": "The F-score, at the tolerance, and the unsquared Chamfer distance compare the "
    "surfaces that those views show.",
    "whole_chamfer_m": "The whole Chamfer distance compares the entire surfaces.",
    "psnr_db": "PSNR and SSIM compare an unlit render with the source photograph.",
    "dinov2_similarity": "DINOv2 similarity compares the features of a render and the photograph.",
}


class Recorded(TypedDict):
    """What the run's records say. It holds no path."""

    protocols: Mapping[str, list[Settings]]  # by domain: each that any of its scenes was frozen by
    generators: Mapping[str, Settings]
    completion: Settings
    controls: Mapping[str, Settings]
    renderers: list[str]
    libraries: Mapping[str, str]


def write_methods(folder: Path, results: Results, recorded: Recorded) -> None:
    parts = _data, _generators, _scoring, _statistics, _software
    sentences = [sentence for part in parts for sentence in part(results, recorded)]
    (folder / "methods.txt").write_text(" ".join(sentences) + "\n", "utf-8", "replace")
    lines = r"\begin{sloppypar}", *map(paragraph, sentences), "\\end{sloppypar}\n"
    (folder / "methods.tex").write_text("\n".join(lines), "utf-8")


def _data(results: Results, recorded: Recorded) -> Iterator[str]:
    domains = []
    for domain, scenes in results.scenes.items():
        size = counted(len(results.rows("inventory", domain=domain, included=True)), "object")
        tolerances = _either(f"{100 * one['tolerance_m']:g}" for one in scenes.values())
        told = f"{size} in {counted(len(scenes), 'scene')}"
        told += f", at a depth tolerance of {tolerances} cm" if scenes else ""
        if excluded := results.summary["excluded"].get(domain):
            told += f"; {counted(len(excluded), 'other scene')} excluded"
        domains.append(f"{domain} ({told})")
    version = results.summary["objecttwin"]
    yield f"We evaluated with ObjectTwin {version} on {listed(domains)}."
    yield from depth_notices(origins_of_domains(results.rows("gaps")))
    if scales := [scale for *_, scale in scaled_scenes(results)]:
        ways = (
            "one object's known height" if "instance" in one else "a stated factor"
            for one in scales
        )
        yield f"We scaled {counted(len(scales), 'scene')} to metres by {_either(ways)}."
    protocols = [one for own in recorded["protocols"].values() for one in own]
    if not protocols:
        return
    views, apart = (
        _either(f"{one[key]:g}" for one in protocols) for key in ("views", "view_separation_deg")
    )
    yield (
        f"Each object's scoring views (at most {views}, at least {apart}\N{DEGREE SIGN} apart) "
        "were fixed before any asset was read."
    )
    defaults = Protocol().model_dump()
    changed = {
        key: _either(_value(one.get(key, default)) for one in protocols)
        for key, default in defaults.items()
        if key not in ("views", "view_separation_deg")
        and any(one.get(key, default) != default for one in protocols)
    }
    exceptions = f", except {_settings(changed)}" if changed else ""
    yield f"The protocol's other settings were the defaults{exceptions}."


def _generators(results: Results, recorded: Recorded) -> Iterator[str]:
    def told(name: str, settings: Settings) -> str:
        kind = results.baselines.get(name)
        detail = f"a baseline: {_BASELINES[kind]}" if kind else _settings(settings)
        return f"{name} ({detail})" if detail else name

    names = sorted(recorded["generators"], key=results.baselines.__contains__)
    verb = "compared" if len(names) > 1 else "scored"
    yield f"We {verb} {listed(told(name, recorded['generators'][name]) for name in names)}."
    if recorded["completion"]:
        yield f"The generators' input crops were prepared with {_settings(recorded['completion'])}."


def _scoring(results: Results, recorded: Recorded) -> Iterator[str]:
    scores = [row for row in results.rows("scores") if row["score"] is not None]
    endpoints, measures = ({row[part] for row in scores} for part in ("endpoint", "measure"))
    yield (
        "At the endpoint anchor, an asset is placed by its scan's centroid, one scale and an "
        "upright yaw."
    )
    if FITTED in endpoints:
        yield (
            "At fitted, it has the rotation, translation and scale that best fit the scan, the "
            "source view and further views that are not scored."
        )
    if "as_given" in endpoints:
        yield "At as_given, it keeps the pose that its generator gave it."
    if controls := recorded["controls"]:
        told = []
        for name, settings in controls.items():
            details = ["an optimistic bound" * (name in results.bounds), _settings(settings)]
            told.append(f"{name} ({'; '.join(filter(None, details))})" if any(details) else name)
        yield f"Further endpoints came from the control{'s' * (len(told) > 1)} {listed(told)}."
    depth = "capture's depth" if results.depth_notes else "recorded depth"
    yield f"Each asset was rendered in the scoring views, and occluded by the {depth}."
    yield from (text.format(depth=depth) for name, text in _MEANINGS.items() if name in measures)


def _statistics(results: Results, _: Recorded) -> Iterator[str]:
    ranking, settings = results.rows("ranking"), results.summary["statistics"]
    measure, endpoint = Basis.of(ranking)
    lost = "is dropped for every generator" if measure.lost is None else f"scores {measure.lost:g}"
    yield (
        f"Generators are ranked by their mean {measure.title} at {endpoint}, on the same objects; "
        f"an object with no usable asset {lost}."
    )
    if seen_one := sorted(
        {r["generator"] for r in results.anchored if r.get("in_frame") is not None}
    ):
        yield f"Comparisons with {listed(seen_one)} use only the objects in the one frame given."
    n_groups = max(row["n_scenes"] for row in ranking)
    if n_groups < 2:
        yield "With under two independent scenes, no lead can be shown."
        return
    yield (
        f"The {100 * settings['confidence']:g}% intervals come from a bootstrap over the "
        f"{n_groups:,} scenes or scene groups ({settings['replicates']:,} replicates, seed "
        f"{settings['seed']}) and from a jackknife."
    )
    if results.rows("leads"):
        level = 1 - settings["confidence"]
        yield (
            "A lead counts as shown where a two-sided sign-flip test across them, with Holm's "
            f"correction over all pairs, gives a p-value of at most {level:.6g}."
        )


def _software(results: Results, recorded: Recorded) -> Iterator[str]:
    if versions := [f"{name} {version}" for name, version in recorded["libraries"].items()]:
        renderer = _either(recorded["renderers"])
        yield f"Scoring used the {renderer} renderer, with {listed(versions)}."
    if digest := results.summary.get("frozen_sha256"):
        yield f"The SHA-256 digest of the frozen data starts with {digest[:12]}."


def _either(values: Iterable[str]) -> str:
    return listed(dict.fromkeys(values), "or")


def _settings(settings: Settings) -> str:
    return ", ".join(f"{key} = {_value(value)}" for key, value in settings.items())


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
