"""Planning the scene benchmark's jobs, each of which takes a share of the samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.digests import stamp
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.job_names import JobName
from objecttwin.jobs.records import PROVENANCE_VERSION
from objecttwin.scene_bench.dataset import TRUTH, sample_folder
from objecttwin.scene_bench.pairs import SamplesTask

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

# A job takes a second or two to start; a pair, a tenth of one unless Blender has to run.
_PAIRS_A_JOB, _PAIRS_A_JOB_WITH_BLENDER = 60, 12
# Each step is told only its own settings, so that a change to another's recomputes nothing.
IMAGE_SETTINGS = {"renderer", "resolution", "render_samples", "lighting", "background"}


def shares(planner: "Planner") -> dict[str, Sequence[str]]:
    """Splits the samples into numbered shares."""
    asked = planner.request
    pairs = _PAIRS_A_JOB_WITH_BLENDER if asked["is_slow"] else _PAIRS_A_JOB
    samples, size = asked["samples"], max(pairs // len(asked["models"]), 1)
    return {f"{at // size:04d}": samples[at : at + size] for at in range(0, len(samples), size)}


def samples_task(planner: "Planner", share: str, settings: set[str]) -> SamplesTask:
    asked, samples = planner.request, shares(planner)[share]
    folders = (
        sample_folder(Path(asked["root"]), model, sample)
        for model in (TRUTH, *asked["models"])
        for sample in samples
    )
    return SamplesTask(
        batch=share,
        root=asked["root"],
        models=asked["models"],
        samples=[*samples],
        blender=asked["blender"],
        scene_settings={key: asked["scene_settings"][key] for key in settings},
        stamp=stamp(folders, planner.layout.root),
    )


def has_failed(planner: "Planner", name: JobName) -> bool:
    """Whether a pair failed last time. That may have been the machine's fault, so it runs again."""
    record = read_json_or_none(planner.layout.provenance(name), PROVENANCE_VERSION) or {}
    return any(one["status"] == "failed" for one in record.get("results", ()))
