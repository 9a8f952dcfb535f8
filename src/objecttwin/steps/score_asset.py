"""Reading, placing, fitting and measuring one asset, or one scan."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.assets.baselines import BASELINE_UP, BASELINES
from objecttwin.assets.colours import without_colour
from objecttwin.assets.listing import Assignment
from objecttwin.assets.posing import PosedAsset, pose_asset
from objecttwin.assets.scored import scored_surface
from objecttwin.base.errors import InputError
from objecttwin.measures.score import Score
from objecttwin.protocol.cut_edges import scan_clues
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.render import open_renderer
from objecttwin.steps.colour import Colours

if TYPE_CHECKING:
    from objecttwin.steps.score_instance import SceneScorer


def score_asset(
    scene: "SceneScorer", instance: str, asset: Assignment | None
) -> tuple[list[Score], dict[str, Any]]:
    """Gives a score for each of the scene's endpoints, and the columns that they share."""
    scorer = scene.frozen[instance]
    try:
        posed = _posed(scene, scorer.instance, asset)
    except InputError as error:
        assert asset
        unscored = scorer.unscored("invalid", str(error).removeprefix(f"{asset.path}: "))
        return [unscored] * len(scene.endpoints), {}
    # Outside the `try`: a renderer's failure is no fault of the asset's.
    threads = scene.render_threads
    renderer = open_renderer(posed.mesh, scene.renderer, threads)
    placements = [posed.world_from_asset[endpoint] for endpoint in scene.unfitted]
    scores = scorer.score_placed(posed.mesh, placements, renderer, threads, posed.yaw_ambiguous)
    if scene.fits:
        scores.append(scorer.score_fitted(posed.mesh, scores[0], renderer))
    if scene.generator is None and "surface" in scene.groups:
        scores[0].clues.update(scan_clues(scorer.instance))
    if asset and scene.colours:
        scores = _in_colour(scene.colours, scorer.instance, asset.path, posed.debris, scores)
    return scores, {"debris": posed.debris}


def _posed(scene: "SceneScorer", instance: FrozenInstance, asset: Assignment | None) -> PosedAsset:
    if (generator := scene.generator) is None:
        return PosedAsset(instance.scan, {"scan": np.eye(4)}, None, None)
    if generator.baseline:
        return pose_asset(instance, BASELINES[generator.baseline](instance), generator, BASELINE_UP)
    assert asset
    mesh, m_per_unit = scene.load(asset.path), scene.index.m_per_unit
    return pose_asset(instance, mesh, generator, asset.up, asset.world_from_asset, m_per_unit)


def _in_colour(
    colours: Colours, instance: FrozenInstance, asset: Path, debris: str | None, scores: list[Score]
) -> list[Score]:
    """Adds the colour measures. The first score is the anchor's."""
    anchored = {"debris": debris, "world_from_asset": scores[0].world_from_asset}
    try:
        surface = scored_surface(instance, asset, anchored, with_colour=True)
    except InputError as error:
        return without_colour(scores, "it " + str(error).removeprefix(f"{asset}: "))
    return colours.added(instance, surface, scores)
