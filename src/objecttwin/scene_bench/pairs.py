"""Planning and reading a job's share of the samples."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.plans import Dumped, Task
from objecttwin.jobs.records import PROVENANCE_VERSION, source
from objecttwin.scene_bench import dataset
from objecttwin.scene_bench.blender import Blender
from objecttwin.scene_bench.request import Resolved
from objecttwin.scene_bench.scene import Scene, read_gltf
from objecttwin.scene_bench.settings import Settings

Result = dict[str, Any]
# A job takes a second or two to start; a pair, a tenth of one unless Blender has to run.
_PAIRS_A_JOB, _PAIRS_A_JOB_WITH_BLENDER = 60, 12
# Each step is told only its own settings, so that a change to another's recomputes nothing.
IMAGE_SETTINGS = {"renderer", "resolution", "render_samples", "lighting", "background"}


def read_scene(
    path: Path, settings: Settings, blender: Blender | None, times_s: Sequence[float] | None = None
) -> Scene:
    if not dataset.is_blend(path):
        return read_gltf(path, settings, times_s)
    if blender is None:
        raise InputError(f"{path}: {dataset.NO_BLENDER}")
    return blender.read(path, settings, times_s)


class SamplesTask(Task):
    batch: str  # the number of this share of the samples
    root: str
    models: list[str]
    samples: list[str]
    blender: dict[str, str] | None
    scene_settings: Dumped


def shares(asked: Resolved) -> dict[str, Sequence[str]]:
    """Splits the samples into numbered shares."""
    pairs = _PAIRS_A_JOB_WITH_BLENDER if asked["is_slow"] else _PAIRS_A_JOB
    samples, size = asked["samples"], max(pairs // len(asked["models"]), 1)
    return {f"{at // size:04d}": samples[at : at + size] for at in range(0, len(samples), size)}


def samples_task(asked: Resolved, share: str, settings: set[str], layout: Layout) -> SamplesTask:
    samples = shares(asked)[share]
    folders = (
        dataset.sample_folder(Path(asked["root"]), model, sample)
        for model in (dataset.TRUTH, *asked["models"])
        for sample in samples
    )
    return SamplesTask(
        batch=share,
        root=asked["root"],
        models=asked["models"],
        samples=[*samples],
        blender=asked["blender"],
        scene_settings={key: asked["scene_settings"][key] for key in settings},
        stamp=stamp(folders, layout.root),
    )


def has_failed(layout: Layout, name: JobName) -> bool:
    """Whether a pair failed last time. That may have been the machine's fault, so it runs again."""
    record = read_json_or_none(layout.provenance(name), PROVENANCE_VERSION) or {}
    return any(one["status"] == "failed" for one in record.get("results", ()))


class Samples:
    """Finds, hashes and reads a job's scenes, and keeps what it touched for the job's record."""

    def __init__(self, task: SamplesTask, results: Path, threads: int) -> None:
        self._task, self._results = task, results
        self.settings = Settings(**task["scene_settings"])
        self.blender = Blender(**task["blender"], threads=threads) if task["blender"] else None
        self.sources: dict[str, Any] = {}
        self._stamps: dict[Path, str] = {}
        self._truths: dict[str, Scene] = {}

    def folder(self, model: str, sample: str) -> Path:
        return dataset.sample_folder(Path(self._task["root"]), model, sample)

    def inputs(self, role: str, folder: Path, *more: str) -> dict[str, str | None]:
        """Hashes a folder's scene and `more` of its files, by role and name."""
        self._stamps.setdefault(folder, stamp([folder], self._results))
        scene = dataset.find_scene(folder)
        for name in dataset.SCENE_FILES:  # one of these that appears would be read instead
            if scene and scene.name.lower() == name:
                break
            self._digest(folder / name)
        files = dataset.files_behind(dataset.scene_in(folder))
        files += [dataset.path_in(folder, name) for name in more]
        return {f"{role}/{one.relative_to(folder).as_posix()}": self._digest(one) for one in files}

    def _digest(self, path: Path) -> str | None:
        name = path.relative_to(self._task["root"]).as_posix()
        if name not in self.sources:
            self.sources[name] = source(path, digest_if_readable(path))
        return self.sources[name]["sha256"]

    def read(self, folder: Path, times_s: Sequence[float] | None = None) -> Scene:
        scene = read_scene(dataset.scene_in(folder), self.settings, self.blender, times_s)
        if stamp([folder], self._results) != self._stamps[folder]:
            raise InputError(f"{folder}: changed while it was being read. Run again.")
        return scene

    def truth(self, sample: str) -> Scene:
        """Reads the truth, once for all of a sample's models."""
        if sample not in self._truths:
            self._truths = {sample: self.read(self.folder(dataset.TRUTH, sample))}
        return self._truths[sample]

    def results(self, score: Callable[[str, str], Result]) -> Iterator[Result]:
        """Scores each sample and model. A failure is that pair's alone, and is never cached."""
        for sample in self._task["samples"]:
            for model in self._task["models"]:
                try:
                    result = {"status": "scored", **score(model, sample)}
                except InputError as error:
                    folders = (self.folder(one, sample) for one in (dataset.TRUTH, model))
                    status = "failed" if all(map(dataset.find_scene, folders)) else "missing"
                    result = {"status": status, "reason": str(error)}
                except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
                    logging.exception("unexpected error in %s/%s", model, sample)
                    reason = f"unexpected {error!r:.200}. The details are in logs/."
                    result = {"status": "failed", "reason": reason}
                yield {"model": model, "sample_id": sample, **result}
