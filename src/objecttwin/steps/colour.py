"""The colour measures in the jobs that take them: scoring, and the controls."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from objecttwin.assets.colours import COLOUR_GROUPS, DINOV2, with_colour
from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import JobName, job_name
from objecttwin.formats.tables.terms import SCAN
from objecttwin.geometry.arrays import Floats32, Pixels
from objecttwin.jobs.job import Job
from objecttwin.measures import encoders
from objecttwin.measures.dinov2_similarity import MODEL
from objecttwin.measures.score import Score
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

WEIGHTS = job_name("weights", DINOV2)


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
    groups = planner.study.scoring.colour_groups()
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
        self._groups = [group for group in COLOUR_GROUPS if group in groups]
        self._one_at_a_time = threading.Lock()  # at the model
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
        embed = self._embed if self._fetched else None
        return with_colour(self._index, instance, asset, scores, self._groups, embed)

    def _embed(self, pictures: Sequence[Pixels]) -> Floats32:
        with self._one_at_a_time:
            return self._encoder.embed(pictures)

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
