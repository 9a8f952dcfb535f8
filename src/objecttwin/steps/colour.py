"""The colour measures in the jobs that take them: scoring, and the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from objecttwin.assets.colours import colour_fault, has_colour
from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import JobName, job_name
from objecttwin.formats.tables.terms import NO_COLOUR, SCAN
from objecttwin.jobs.job import Job
from objecttwin.measures import encoders
from objecttwin.measures.dinov2_similarity import MODEL
from objecttwin.measures.interface import Placed
from objecttwin.measures.score import Score, with_groups
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import source_images

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

DINOV2 = "dinov2"
WEIGHTS = job_name("weights", DINOV2)
_GROUPS = ("color", DINOV2)


class ColourPlan(NamedTuple):
    """What the colour measures add to a job's plan."""

    groups: list[str]
    after: Sequence[JobName] = ()
    extras: Sequence[str] = ()
    mem_mb: int = 0


def colour_plan(planner: "Planner", generator: str) -> ColourPlan:
    """Adds nothing for the scan or a baseline, which have no colour."""
    if generator == SCAN or planner.study.generators[generator].baseline:
        return ColourPlan([])
    groups = [group for group in _GROUPS if getattr(planner.study.scoring, group)]
    if DINOV2 in groups:
        return ColourPlan(groups, [WEIGHTS], encoders.EXTRAS, mem_mb=2000)
    return ColourPlan(groups, mem_mb=800 if groups else 0)


def can_embed(weights: Mapping[str, Any]) -> bool:
    """Whether this machine can run the model that this record of `WEIGHTS` names."""
    try:
        encoders.require_installed()
    except InputError:
        return False
    return Path(weights["fetched"]["folder"]).is_dir()


class Colours:
    """Takes those of a job's groups of measures that are of colour. False if there are none."""

    def __init__(self, job: Job[Any], index: SceneIndex, groups: Sequence[str]) -> None:
        self._index, self._threads = index, job.threads
        self._groups = [group for group in _GROUPS if group in groups]
        self._fetched = job.record_of(WEIGHTS)["fetched"] if DINOV2 in groups else None

    def __bool__(self) -> bool:
        return bool(self._groups)

    @property
    def settings(self) -> dict[str, Any]:
        """What they add to the settings of an instance's store entry."""
        fetched = self._fetched
        return {DINOV2: {"encoder": MODEL, "revision": fetched["revision"]}} if fetched else {}

    def inputs(self, instance: str) -> dict[str, str]:
        """Gives what they add to its inputs. Textures are there already, as the asset's files."""
        if not self:
            return {}
        crop = self._index.instances[instance]["crop"]
        file = self._index.record["files"][crop["photograph"]]
        return {"photograph": json_digest([file, crop["color_intrinsics"], crop["quarter_turns"]])}

    def added(
        self, instance: FrozenInstance, asset: Appearance, scores: Sequence[Score]
    ) -> list[Score]:
        """Adds the colour measures to scores whose placements are for this `asset`."""
        if fault := colour_fault(asset):
            return without_colour(scores, fault)
        if not has_colour(asset):
            return [*scores]
        # Not at the top: a job that finds all its results in the store needs no compiled kernel.
        from objecttwin.protocol.colour import ColourView

        view = ColourView(instance, source_images(self._index, instance), asset)
        embed = self._encoder.embed if self._fetched else None

        def measured(score: Score) -> Score:
            placement = score.world_from_asset
            assert placement is not None
            placed = Placed(score.views, asset.mesh, placement, instance.scan, instance.tolerance_m)
            placed = replace(placed, pictures=view.pictures(placement), embed=embed)
            return with_groups(score, placed, self._groups)

        return [*map(measured, scores)]

    @cached_property
    def _encoder(self) -> encoders.ImageEncoder:
        assert self._fetched
        folder = Path(self._fetched["folder"])
        if not folder.is_dir():
            raise InputError(
                f"{folder}: {MODEL} was fetched to here, but this job cannot see it. Set HF_HOME "
                "to a folder that every node shares, and run again."
            )
        return encoders.ImageEncoder(folder, self._threads)


def without_colour(scores: Sequence[Score], fault: str) -> list[Score]:
    """Notes in each score why the asset's colours could not be measured."""
    notes = ("; ".join(filter(None, [score.note, NO_COLOUR + fault])) for score in scores)
    return [replace(score, note=note) for score, note in zip(scores, notes, strict=True)]
