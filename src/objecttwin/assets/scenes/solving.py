"""Laying a method's scene on a capture with one similarity, and matching its parts to instances."""

from collections.abc import Sequence

import numpy as np

from objecttwin.assets.scenes.aligning import Freedom, align
from objecttwin.assets.scenes.background import Surface, main_axes
from objecttwin.assets.scenes.chunks import Chunk, chunks_of
from objecttwin.assets.scenes.clouds import gaps, pooled, posed, radius_of, scale_of
from objecttwin.assets.scenes.cutting import share_faces
from objecttwin.assets.scenes.doubts import doubt_of_estimate, doubt_of_stated
from objecttwin.assets.scenes.interface import Fate, Match, Part, Solution, Stated, Unaligned
from objecttwin.assets.scenes.leftovers import false_sheets, fates_of
from objecttwin.assets.scenes.matching import Matching
from objecttwin.assets.scenes.refining import refined
from objecttwin.assets.scenes.splitting import surface_of
from objecttwin.assets.scenes.targets import OFFERED, Target, level_frame
from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.transforms import affine, compose, invert, unit, upright_from
from objecttwin.protocol.instance import FrozenInstance

_SLACK = 2.5  # times the layout's usual error


def solve(parts: Sequence[Part], instances: Sequence[FrozenInstance], stated: Stated) -> Solution:
    """Estimates what is not stated of a scene's pose, and says what each part is.

    The result does not depend on the parts' order or names. Raises `Unaligned`.
    """
    if not instances:
        raise Unaligned("the capture has no instance to lay the scene on")
    sought = _sought(stated) or {one.id for one in instances}
    instances = sorted(instances, key=lambda one: (one.id not in sought, one.id))
    level_from_world = level_frame(instances)
    targets = [Target(one, level_from_world) for one in instances]
    matches, names, surfaces, pins = _sorted_out(parts, instances, stated)
    if not surfaces:
        raise Unaligned(
            "the scene has no surface, besides what is set aside as background or extra"
        )
    chunks = chunks_of(surfaces, pins)
    unit_from_scene = _unit_frame(chunks)
    freedom = _freedom(stated, level_from_world, unit_from_scene)
    is_given = stated.world_from_scene is not None and stated.is_scale_known

    def search(chunks: list[Chunk]) -> tuple[list[Chunk], list[Matching]]:
        chunks = [one.moved(unit_from_scene, scale_of(unit_from_scene)) for one in chunks]
        if is_given and freedom.pose is not None:
            return chunks, [Matching(chunks, targets, freedom.pose)]
        return chunks, align(chunks, targets[: len(sought)], freedom)

    chunks, found = search(chunks)
    if found and (sheetless := false_sheets(found[0])):
        chunks, found = search(chunks_of(surfaces, pins, sheetless))
    doubt = None if is_given else doubt_of_estimate(found, chunks, targets[: len(sought)], freedom)
    pose = found[0].pose if is_given else refined(found[0], freedom.pivot, 10, 512)
    matching = Matching(chunks, targets, pose, _SLACK * found[0].layout_error_m)
    matches += _matches(matching, names, surfaces, unit_from_scene)
    place = {part.name: at for at, part in enumerate(parts)}
    matches.sort(key=lambda one: (place[one.part], one.instance is None, one.instance or one.fate))
    if is_given and stated.world_from_scene is not None:
        return Solution(stated.world_from_scene, "nothing", matches, doubt_of_stated(matching))
    world_from_scene = compose(invert(level_from_world), matching.pose, unit_from_scene)
    is_free = stated.world_from_scene is None
    return Solution(world_from_scene, "pose_and_scale" if is_free else "scale", matches, doubt)


def _sought(stated: Stated) -> set[str]:
    """Gives the instances on which the pose of a scene that was made from one image rests."""
    pins = (told for told in stated.overrides.values() if not isinstance(told, str))
    return set(stated.shown).union(*pins) if stated.shown else set()


def _sorted_out(
    parts: Sequence[Part], instances: Sequence[FrozenInstance], stated: Stated
) -> tuple[list[Match], list[str], list[Surface], list[list[int]]]:
    """Gives the matches of the parts that need no geometry; then the others, in an order of their
    own, each with the instances that it is pinned to."""
    numbers = {one.id: at for at, one in enumerate(instances)}
    settled, rows = [], []
    for name, mesh in parts:
        told = stated.overrides.get(name, "matched")
        pins = (
            []
            if isinstance(told, str)
            else sorted({numbers[one] for one in told if one in numbers})
        )
        if told == "background":
            settled.append(Match(name, "background"))
        elif not (pins or told == "matched") or not (len(mesh.faces) and mesh.has_area):
            settled.append(Match(name, "extra"))
        else:
            rows.append((name, surface_of(mesh), pins))
    rows.sort(key=lambda row: (-row[1].areas.sum(), *row[1].mesh.vertices[0], row[0]))
    return settled, [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows]


def _unit_frame(chunks: Sequence[Chunk]) -> Floats:
    """Gives a frame about the objects in which they are of size 1, and mostly face along z."""
    solid = [one for one in chunks if not one.is_sheet] or chunks
    cloud = pooled([one.cloud for one in solid], [one.area for one in solid], OFFERED)
    axis, *_ = *main_axes(cloud[:, 3:], np.ones(len(cloud)), 1), np.array([0.0, 0, 1])
    centred = affine(translation=-cloud[:, :3].mean(axis=0))
    return compose(affine(np.eye(3) / radius_of(cloud)), upright_from(axis), centred)


def _freedom(stated: Stated, level_from_world: Floats, unit_from_scene: Floats) -> Freedom:
    if stated.world_from_scene is not None:
        level_from_scene = compose(level_from_world, stated.world_from_scene)
        return Freedom(
            None, compose(level_from_scene, invert(unit_from_scene)), level_from_scene[:3, 3]
        )
    if stated.up is not None:
        return Freedom(unit((unit_from_scene[:3, :3] * stated.up).sum(axis=1)))
    return Freedom()


def _matches(
    matching: Matching, names: list[str], surfaces: list[Surface], unit_from_scene: Floats
) -> list[Match]:
    """Gathers the chunks' faces by part and by what they are."""
    found: list[dict[int | Fate, list[Indices]]] = [{} for _ in names]
    fates = fates_of(matching)
    for at, chunk in enumerate(matching.chunks):
        if at in fates:
            found[chunk.part].setdefault(fates[at], []).append(chunk.faces)
            continue
        labels = share_faces(chunk, matching.cuts[at], surfaces[chunk.part], unit_from_scene)
        for label in np.unique(labels):
            found[chunk.part].setdefault(int(label), []).append(chunk.faces[labels == label])
    matches = []
    for part, (name, shares) in enumerate(zip(names, found, strict=True)):
        for what, lists in shares.items():
            faces = np.sort(np.concatenate(lists)) if len(shares) > 1 else None
            if isinstance(what, str):
                matches.append(Match(name, what, None, faces))
            else:
                instance = matching.targets[what].instance.id
                matches.append(
                    Match(name, "matched", instance, faces, _distance_m(matching, part, what))
                )
    return matches


def _distance_m(matching: Matching, part: int, target: int) -> float | None:
    """Gives the mean distance between a part's share and the scan, from the one that has less.

    A scan lacks the hidden sides, and a part may be a small piece of its object.
    """
    shares = [one for one in matching.held[target] if matching.chunks[one.chunk].part == part]
    if not shares:
        return None
    cloud = pooled([one.cloud for one in shares], [one.area for one in shares], 4096)
    ours, theirs = posed(matching.pose, cloud), matching.targets[target].cloud
    means = []
    for asked, offered in ((theirs, ours), (ours, theirs)):
        found = gaps(asked[:256], offered)
        # Within a point's spacing, the surface goes on between the points.
        spacing2 = (
            4 * np.median(gaps(offered[-32:], offered[:-32]).whole2) if len(offered) > 64 else 0
        )
        means.append(np.sqrt(np.maximum(found.across2, found.whole2 - 2 * spacing2)).mean())
    return float(min(means))
