"""The lock: what was frozen, in a form that may be published and compared between machines.

Digests cover only what every machine decodes alike. What is computed is kept as a number and
compared within a tolerance, since a digest of rounded numbers breaks at a rounding boundary.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from objecttwin.audit.chain import Chain
from objecttwin.audit.tolerances import PIXEL_SHARE, PIXELS
from objecttwin.audit.values import Pair, pairs
from objecttwin.base.errors import InputError
from objecttwin.base.names import counted, some_of
from objecttwin.base.text import read_text
from objecttwin.formats.frozen.corrections import CORRECTIONS
from objecttwin.formats.frozen.index import PROTOCOL_VERSION, SceneIndex

LOCK_VERSION = 1
_KIND = "objecttwin lock"
_TOLERANCES = {
    "up": 1e-6,
    "centroid_m": 1e-4,
    "extent_m": 1e-4,
    "distance_m": 1e-4,
    "support_px": PIXELS,
    "support_centre_px": 0.5,
    "box_px": 1,
    "mean_colour": 2,  # of 255: JPEG decoders differ by a level or so
}


def scene_lock(index: SceneIndex) -> dict[str, Any]:
    @cache
    def depth(file: str) -> tuple[str, tuple[int, ...]]:
        with np.load(index.folder / file) as arrays:
            values = arrays["values"]
        return hashlib.sha256(values.astype("<f4").tobytes()).hexdigest(), values.shape

    instances = {
        row["instance"]: {"label": row["label"], "included": row["included"]}
        for row in index.record["inventory"]
    }
    for instance, record in index.instances.items():
        scan, views = record["anchor"]["scan"], {}
        with np.load(index.folder / record["arrays"]) as arrays:
            for view in record["views"]:
                sha256, shape = depth(view["depth"])
                support = np.flatnonzero(np.unpackbits(arrays[f"support_{view['frame']}"]))
                rows, columns = np.divmod(support, shape[1])
                centroid_m = (np.array(view["camera_from_world"]) * [*scan["centroid"], 1]).sum(1)
                views[str(view["frame"])] = {
                    "role": view["role"],
                    "depth_sha256": sha256,
                    "depth_units_per_m": view["depth_units_per_m"],
                    "distance_m": _rounded(np.linalg.norm(centroid_m[:3]), 6),
                    "support_px": view["support_px"],
                    "support_centre_px": _rounded([columns.mean(), rows.mean()], 2),
                }
        instances[instance] |= {
            "centroid_m": _rounded(scan["centroid"], 6),
            "extent_m": _rounded(scan["extent"], 6),
            "frames": views,
            "crop": _crop_lock(index.folder, record["crop"]),
        }
    return {
        "settings": index.record["protocol"]
        | {
            "protocol_version": PROTOCOL_VERSION,
            "tolerance_m": index.record["tolerance_m"],
            "occlusion": index.study["occlusion"],
            **{key: index.record[key] for key in ("depth_origin",) if key in index.record},
        },
        "scene_group": index.study["scene_group"],
        "up": _rounded(index.record["up"], 8),
        "instances": instances,
        **{key: index.record[key] for key in ("corrections",) if key in index.record},
    }


def _rounded(values: Any, digits: int) -> Any:
    return (np.round(values, digits) + 0.0).tolist()


def _crop_lock(folder: Path, crop: Mapping[str, Any]) -> dict[str, Any]:
    with Image.open(folder / crop["file"]) as image:
        pixels = np.asarray(image.convert("RGBA"))
    opaque = pixels[pixels[..., 3] > 0, :3]
    return {
        **{key: crop[key] for key in ("frame", "box_px", "accepted")},
        "mean_colour": _rounded(opaque.mean(axis=0), 1) if len(opaque) else None,
    }


def lock_of(chain: Chain) -> dict[str, Any]:
    """Makes the lock of a chain with no fault."""
    domains: dict[str, dict[str, Any]] = {}
    for link in chain.of_step("freeze"):
        domain, scene = link.place
        index = SceneIndex(chain.layout.frozen(domain, scene))
        domains.setdefault(domain, {})[scene] = scene_lock(index)
    return {"kind": _KIND, "format_version": LOCK_VERSION, "domains": domains}


def read_lock(path: Path) -> dict[str, dict[str, Any]]:
    """Reads a lock's scenes, by domain."""
    try:
        lock = json.loads(read_text(path))
        is_newer = lock["kind"] == _KIND and lock["format_version"] > LOCK_VERSION
        if is_newer:
            raise InputError(f"{path}: a lock from a newer ObjectTwin. Upgrade to read it.")
        return {domain: dict(scenes.items()) for domain, scenes in lock["domains"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a whole lock, as --write-lock writes it. Get the file again."
        ) from error


def departures(locked: Any, ours: Mapping[str, Any]) -> Iterator[Pair]:
    """Yields the differences between two locks of one scene."""
    return (
        pair for pair in pairs(locked, ours) if pair.keys != ("corrections",) and not _agree(pair)
    )


def explanations(locked: Any, ours: Mapping[str, Any]) -> Iterator[str]:
    """Names each correction that only one of two locks of a scene has, where they differ by it."""
    parts = {pair.keys[0] for pair in departures(locked, ours) if pair.keys}
    for name, (what, part) in CORRECTIONS.items():
        sides = [name in str(one.get("corrections")) for one in (locked, ours) if part in parts]
        if sum(sides) == 1:
            yield f"only one side has the correction `{name}`, which explains differences: {what}"


def _agree(pair: Pair) -> bool:
    if pair.old == pair.new:
        return True
    if not pair.keys or pair.keys[-1] not in _TOLERANCES:
        return False
    try:
        old, new = np.array([pair.old, pair.new], float)
    except (TypeError, ValueError):
        return False
    share = PIXEL_SHARE if pair.keys[-1] == "support_px" else 0
    return bool(np.all(abs(old - new) <= np.maximum(_TOLERANCES[pair.keys[-1]], share * new)))


def check_lock(chain: Chain, locked: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    findings, before = chain.findings, len(chain.findings.faults)
    ours = lock_of(chain)["domains"]
    shared = [domain for domain in ours if domain in locked]
    if not shared:
        why = f"its domains are {some_of(locked)}, and these results' are {some_of(ours)}"
        findings.fault("differs", path, f"{why}. Use the lock's names in the study")
        return
    for domain in sorted(ours.keys() ^ locked.keys()):
        side = "these results have" if domain in ours else "the lock has"
        findings.unchecked.append(f"domain {domain} against the lock: only {side} it")
    for domain in shared:
        for scene in sorted(ours[domain].keys() | locked[domain].keys()):
            folder = chain.layout.frozen(domain, scene)
            if scene not in locked[domain]:
                findings.fault("differs", folder, "the lock has no such scene")
            elif scene not in ours[domain]:
                findings.fault("differs", folder, "the lock has this scene; these results do not")
            else:
                for why in explanations(locked[domain][scene], ours[domain][scene]):
                    findings.fault("differs", folder, why)
                changes = departures(locked[domain][scene], ours[domain][scene])
                # Settings first, since they explain the rest.
                for pair in sorted(changes, key=lambda pair: pair.keys[:1] != ("settings",)):
                    findings.fault("differs", folder, pair.told("is locked as", "here is"))
    if len(findings.faults) == before:
        scenes = sum(len(ours[domain]) for domain in shared)
        findings.passed.append(f"the freezing of {counted(scenes, 'scene')} agrees with {path}")
