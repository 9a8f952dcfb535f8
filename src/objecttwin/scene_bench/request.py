"""The command's flags, checked and resolved before any job starts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_json
from objecttwin.base.folder_lock import hold_lock
from objecttwin.formats.job_names import BENCH
from objecttwin.formats.layout import Layout
from objecttwin.formats.outdated import set_aside
from objecttwin.jobs.plans import Dumped, Task
from objecttwin.scene_bench import dataset
from objecttwin.scene_bench.blender import find_blender
from objecttwin.scene_bench.settings import (
    IMAGE_METRICS,
    load_settings,
    metrics_named,
    read_json_object,
)

REQUEST_VERSION = 1


class Resolved(Task):
    """The request as the planner reads it."""

    format_version: int
    root: str
    models: list[str]
    samples: list[str]
    metrics: Sequence[str]
    scene_settings: Dumped
    blender: dict[str, str] | None  # its program and version
    renderer: str | None  # None where no metric needs a picture
    is_slow: bool  # Blender has to run
    clip: str | None  # the model's folder
    gpus: list[str]
    workers_per_gpu: int
    allow_partial: bool


@dataclass(frozen=True)
class Flags:
    data_root: Path
    track_manifest: Path | None = None
    models: Sequence[str] = ()
    protocol: Path | None = None
    metrics: Sequence[str] = ("all",)
    blender_bin: str | None = None
    gpus: Sequence[str] = ()
    workers_per_gpu: int = 1
    allow_partial: bool = False
    check_sha256: bool = False


class Request:
    def __init__(self, flags: Flags) -> None:
        self._flags, self._root = flags, flags.data_root.absolute()
        self._settings = load_settings(flags.protocol)
        self._metrics = metrics_named(flags.metrics)
        self._needs_renders = not set(self._metrics).isdisjoint(IMAGE_METRICS)
        self.track = dataset.read_track(self._root, flags.track_manifest)
        self._blender = find_blender(flags.blender_bin) if flags.blender_bin else None

    @cached_property
    def _models(self) -> list[str]:
        if models := dataset.models_in(self._root, self._flags.models):
            return models
        raise InputError(f"{self._root}: has no model's folder beside gt/. Add ROOT/MODEL/SAMPLE/.")

    def faults(self, of_truth: bool) -> Iterator[str]:
        """Reads every scene of the truth or of the models, scores none, and gives the faults."""
        from objecttwin.scene_bench.images import true_view
        from objecttwin.scene_bench.pairs import read_scene

        yield from self._checksum_faults()
        for model in [dataset.TRUTH] if of_truth else self._models:
            for sample in self.track:
                folder = dataset.sample_folder(self._root, model, sample)
                try:
                    scene = read_scene(dataset.scene_in(folder), self._settings, self._blender)
                    scene.painted(0)
                    if of_truth:
                        read_json_object(dataset.path_in(folder, dataset.METADATA))
                        for time_s in scene.times_s if self._needs_renders else ():
                            true_view(scene, time_s)
                except InputError as error:
                    yield str(error)

    def _checksum_faults(self) -> Iterator[str]:
        if self._flags.check_sha256:
            yield from dataset.checksum_faults(self._root, self.track)

    def write(self, layout: Layout, store: Path | None) -> Path:
        """Writes the file that the planner reads. What no job could do is refused first."""
        self._check_folders(layout, store)
        try:
            request = self._resolved()
        except InputError:
            # The data may have changed since the earlier run, whose tables must not pass for new.
            if earlier := [one for one in layout.tables_of(BENCH) if one.exists()]:
                hold_lock(layout.work.resolve())
                set_aside(layout, earlier)
            raise
        # Named by its content, so that a second run cannot change what a first is reading.
        path = layout.work / "requests" / f"{json_digest(request)[:16]}.json"
        write_json(path, request)
        return path

    def _resolved(self) -> Resolved:
        if faults := list(self._checksum_faults()):
            raise InputError("\n".join(faults))
        flags, blender = self._flags, self._blender
        folders = (
            dataset.sample_folder(self._root, model, sample)
            for model in (dataset.TRUTH, *self._models)
            for sample in self.track
        )
        scenes = filter(None, map(dataset.find_scene, folders))
        blend = next(filter(dataset.is_blend, scenes), None)
        if blend and not blender:
            raise InputError(f"{blend}: {dataset.NO_BLENDER}")
        engine = self._engine(blend)
        in_blender = self._needs_renders and engine != "builtin"
        settings = self._settings.model_dump(mode="json") | {"renderer": engine}
        files = {"track_manifest": flags.track_manifest, "protocol": flags.protocol}
        request: Resolved = {
            "format_version": REQUEST_VERSION,
            "root": str(self._root),
            "models": self._models,
            "samples": list(self.track),
            "metrics": self._metrics,
            "scene_settings": settings,
            "blender": None,
            "renderer": engine if self._needs_renders else None,
            "is_slow": bool(blend or in_blender),
            "clip": str(self._clip_folder()) if "n_clip" in self._metrics else None,
            "gpus": list(dict.fromkeys(flags.gpus)),
            "workers_per_gpu": flags.workers_per_gpu,
            "allow_partial": flags.allow_partial,
            "planned_from": {name: str(one.absolute()) for name, one in files.items() if one},
        }
        if blender and request["is_slow"]:
            request["blender"] = {"program": blender.program, "version": blender.version}
            if in_blender:
                request["renderer"] = f"{engine} ({blender.version})"
        return request

    def _engine(self, blend: Path | None) -> str:
        """Chooses the one renderer that serves the whole run."""
        engine: str = self._settings.renderer
        if engine == "auto":
            return "cycles" if self._blender else "builtin"
        if self._needs_renders and engine != "builtin" and not self._blender:
            raise InputError(f"{self._flags.protocol}: renderer: {engine} needs --blender_bin.")
        if self._needs_renders and engine == "builtin" and blend:
            raise InputError(f"{blend}: only Blender can render it. Set renderer: cycles or eevee.")
        return engine

    def _clip_folder(self) -> Path:
        from objecttwin.measures import encoders

        name, protocol = self._settings.clip_model, self._flags.protocol
        folder = (protocol.parent if protocol else Path()) / Path(name).expanduser()
        try:
            if folder.is_dir():
                encoders.require_installed()
            else:
                folder = encoders.fetch(name, may_download=False).folder
            kind = read_json_object(encoders.model_files(folder)[0])["model_type"]
            if not kind.startswith("clip"):
                raise InputError(f"{folder}: holds a {kind} model.")
        except InputError as error:
            raise InputError(
                f"n_clip needs a CLIP model on this machine. {error}\nGet it with `hf download "
                f"{name}`, or set clip_model to its folder in --protocol, or leave the metric "
                "out with --metrics geometry photometric_loss."
            ) from error
        return folder.absolute()

    def _check_folders(self, layout: Layout, store: Path | None) -> None:
        root = Path(os.path.realpath(self._root))
        # A model's folder is often a link to another disk.
        data = [os.path.realpath(root / name) for name in ("", *dataset.folders_in(root))]
        for flag, folder in (("--out_root", layout.root), ("--store", store)):
            if folder and any(map(Path(os.path.realpath(folder)).is_relative_to, data)):
                raise InputError(
                    f"{folder}: lies under --data_root, where nothing is written. Choose a folder "
                    f"outside it with {flag}."
                )
        ours = [layout.bench_samples, layout.report, layout.work, layout.records, layout.outdated]
        ours += [store or layout.store, layout.log(BENCH).parent, layout.root / ".snakemake"]
        for folder in (Path(os.path.realpath(one)) for one in ours):
            if root.is_relative_to(folder) or folder.is_relative_to(root):
                raise InputError(
                    f"{root}: results would be written there. Choose another --out_root or --store."
                )
        if (layout.root / "frozen").exists():
            raise InputError(f"{layout.root}: holds a study's results. Choose another --out_root.")
