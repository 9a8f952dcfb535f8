"""The four box metrics of one prediction, under one alignment and one matching for the clip."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from objecttwin.geometry.arrays import Floats
from objecttwin.scene_bench.alignment import align
from objecttwin.scene_bench.boxes import Bodies, Body, Box, iou, oriented_pair
from objecttwin.scene_bench.scene import Scene
from objecttwin.scene_bench.settings import DECIMALS, Settings

Pairing = Callable[[Body, Body], tuple[float, Box, Box]]
_PAIRINGS: dict[str, Pairing] = {
    "aabb": lambda a, b: (iou(a.aligned, b.aligned), a.aligned, b.aligned),
    "obb": oriented_pair,
}


@lru_cache(maxsize=2)  # which keeps a truth while each of its predictions is scored
def _bodies(scene: Scene, min_thickness: float) -> Bodies:
    thickness = min_thickness * scene.size
    objects = [[Body(mesh.vertices, thickness) for mesh in one] for one in scene.moments]
    wholes = [Body(np.concatenate([body.points for body in one]), thickness) for one in objects]
    return Bodies(objects, wholes)


def score_geometry(truth: Scene, prediction: Scene, settings: Settings) -> dict[str, Any]:
    true, predicted = (_bodies(one, settings.min_thickness) for one in (truth, prediction))
    truth_from_prediction = _rounded(align(truth, prediction, (true, predicted), settings))
    predicted = predicted.moved(truth_from_prediction, settings.min_thickness * truth.size)
    times_s = max(truth.times_s, prediction.times_s, key=len)
    moments = [(truth.moment(n), prediction.moment(n)) for n in range(len(times_s))]

    metrics, matches = {}, {}
    for kind, pairing in _PAIRINGS.items():
        whole = [pairing(true.wholes[t], predicted.wholes[p])[0] for t, p in moments]
        metrics[f"scene_iou_{kind}"] = np.mean(whole)
        ious = np.mean(
            [_ious(true.objects[t], predicted.objects[p], pairing) for t, p in moments], axis=0
        ).round(DECIMALS + 2)
        rows, columns = linear_sum_assignment(ious, maximize=True)
        metrics[f"object_iou_{kind}"] = ious[rows, columns].sum() / max(ious.shape)
        matches[kind] = [
            {"truth": int(i), "prediction": int(j), "iou": round(float(ious[i, j]), DECIMALS)}
            for i, j in zip(rows, columns, strict=True)
            if ious[i, j] > 0
        ]

    t, p = moments[shown := len(moments) // 2]
    true_boxes = [body.oriented for body in true.objects[t]]
    predicted_boxes = [body.oriented for body in predicted.objects[p]]
    for i, j in ((int(one["truth"]), int(one["prediction"])) for one in matches["obb"]):
        _, true_boxes[i], predicted_boxes[j] = oriented_pair(
            true.objects[t][i], predicted.objects[p][j]
        )
    return {
        "metrics": {name: round(float(value), DECIMALS) for name, value in metrics.items()},
        "truth_from_prediction": truth_from_prediction.tolist(),
        "times_s": times_s,
        "shown_frame": shown,
        "matches": matches,
        "truth": _listed(truth.names, true_boxes),
        "prediction": _listed(prediction.names, predicted_boxes),
    }


def _ious(true: Sequence[Body], predicted: Sequence[Body], pairing: Pairing) -> Floats:
    """Gives each pair's IoU, passing over bodies whose boxes cannot meet, however turned."""
    (a, a_reach), (b, b_reach) = _spheres(true), _spheres(predicted)
    gaps = np.sqrt(((a[:, None] - b) ** 2).sum(axis=2))
    ious = np.zeros(gaps.shape)
    for i, j in np.argwhere(gaps <= a_reach[:, None] + b_reach):
        ious[i, j] = pairing(true[i], predicted[j])[0]
    return ious


def _spheres(bodies: Sequence[Body]) -> tuple[Floats, Floats]:
    """Gives spheres that hold any box: one round points within r lies within r times root 3."""
    halves = np.array([body.aligned.half for body in bodies])
    return np.array([body.aligned.middle for body in bodies]), np.sqrt(3 * (halves**2).sum(axis=1))


def _rounded(matrix: Floats) -> Floats:
    """Rounds to 12 digits of the scale, whatever that is."""
    return matrix.round(12 - int(np.ceil(np.log10(np.abs(matrix[:3, :3]).max())))) + 0.0


def _listed(names: Sequence[str], boxes: Sequence[Box]) -> list[dict[str, Any]]:
    return [
        {"name": name, "corners": (box.corners.round(DECIMALS) + 0.0).tolist()}
        for name, box in zip(names, boxes, strict=True)
    ]
