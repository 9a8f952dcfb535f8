"""A scene's outcome as rows of `matches` and `whole_scenes`, less the columns that name it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from objecttwin.assets.scenes.outcome import Outcome
from objecttwin.assets.scenes.scoring import NOTHING_SHOWN, score_scene
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import compose, transform_points, upright_from
from objecttwin.protocol.instance import FrozenInstance

Row = dict[str, Any]
_CORNERS = 16


def match_rows(outcome: Outcome, instances: Sequence[FrozenInstance]) -> Iterator[Row]:
    """Yields a row for each share of a part, and for each instance that should have had one."""
    if not instances:
        return
    plan_from_world = upright_from(instances[0].anchor.up)
    scans = {one.id: _outline(one.scan, plan_from_world) for one in instances}
    for instance in _missed(outcome, instances):
        yield {"part": "", "instance": instance, "fate": "missed", "scan_outline": scans[instance]}
    for match, surface in outcome.shares:
        assert outcome.solution
        mesh, instance = surface.mesh, match.instance or ""
        yield {
            "part": match.part,
            "instance": instance,
            "fate": match.fate,
            "n_triangles": len(mesh.faces),
            "distance_m": None if match.distance_m is None else round(match.distance_m, 6),
            "outline": _outline(mesh, compose(plan_from_world, outcome.solution.world_from_scene)),
            "scan_outline": scans.get(instance),
        }


def scene_row(outcome: Outcome, instances: Sequence[FrozenInstance]) -> Row:
    wanted, matched = _wanted(outcome, instances), outcome.by_instance()
    fates = [share.match.fate for share in outcome.shares]
    row: Row = {
        "status": outcome.status,
        "n_parts": outcome.n_parts,
        "n_instances": len(wanted),
        "n_matched": sum(one in matched for one in wanted),
        "n_missed": len(_missed(outcome, instances)),
        "n_extra": fates.count("extra"),
        "n_background": fates.count("background"),
        "doubt": _sentences(outcome.doubts),
        "note": _sentences(outcome.notes),
    }
    score = NOTHING_SHOWN
    if solution := outcome.solution:
        pose = solution.world_from_scene
        row |= {
            "estimated": solution.estimated,
            "scale": round(float(np.sqrt(np.square(pose[:3, :3]).sum() / 3)), 9),
            "world_from_scene": pose.ravel().tolist(),
        }
        if things := [one.mesh for match, one in outcome.shares if match.fate != "background"]:
            score = score_scene(instances, join(things).transformed(pose), wanted)
    return row | (score._asdict() if wanted else {})


def _wanted(outcome: Outcome, instances: Sequence[FrozenInstance]) -> list[str]:
    return [one.id for one in instances] if outcome.in_frame is None else outcome.in_frame


def _missed(outcome: Outcome, instances: Sequence[FrozenInstance]) -> list[str]:
    matched = outcome.by_instance()
    return [one for one in _wanted(outcome, instances) if one not in matched]


def _sentences(texts: Sequence[str]) -> str | None:
    return "; ".join(text.rstrip(".") for text in texts) or None


def _outline(mesh: Mesh, plan_from_mesh: Floats) -> str:
    """Writes the convex outline from above, by the corners that add the most area to it."""
    corners = outline(transform_points(plan_from_mesh, mesh.vertices)[:, :2])
    corners = corners[:: len(corners) // 256 + 1]
    while len(corners) > _CORNERS:
        before, after = (np.roll(corners, by, axis=0) - corners for by in (1, -1))
        areas = np.abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0])
        corners = np.delete(corners, areas.argmin(), axis=0)
    return json.dumps((corners.round(3) + 0.0).tolist(), separators=(",", ":"))
