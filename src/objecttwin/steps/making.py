"""What `complete` and `generate` share: a file for each input, from the ledger or a program."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired

from objecttwin.base.digests import digest_if_readable, file_digest, stamp
from objecttwin.base.errors import InputError, MayPass
from objecttwin.base.files import remove_unchanged, replacing
from objecttwin.base.names import some_of
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import ORDER, JobName, job_name
from objecttwin.generators.command import Item, run_program, turn_on_gpu, uses
from objecttwin.generators.faults import GenerationFailed
from objecttwin.generators.images import is_image, matted
from objecttwin.generators.inputs import (
    Input,
    Want,
    completed_in,
    crops_of,
    for_label,
    is_whole_glb,
)
from objecttwin.generators.ledger import Ledger
from objecttwin.generators.services import SERVICES
from objecttwin.jobs.code import Code
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Dumped, SceneTask, Task
from objecttwin.jobs.records import source
from objecttwin.meshes import MESH_SUFFIXES

if TYPE_CHECKING:
    from objecttwin.generators.services import Calling
    from objecttwin.steps.planner import Planner

_FAILURE_FILE = "objecttwin-failure.txt"
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_UNREAD_MESH_SUFFIXES = (".zip", ".fbx", ".usd", ".usda", ".usdc", ".usdz", ".dae", ".3mf", ".off")
# How a wrapping script tells that its program could not start, or was killed by a signal.
_SHELLS_STATUSES = range(126, 160)
# Not ours: an upgrade must not redo hours of GPU work, nor change images that were paid for.
_PROGRAMS_CODE = Code(sha256="the user's program", libraries={})


class Made(NamedTuple):
    file: Path | None
    note: str | None = None  # why there is no file
    purchase: dict[str, Any] | None = None
    folder: Path | None = None  # of a program's files


class Making(SceneTask):
    request: Dumped  # empty where no service is called
    base_url: NotRequired[str]
    # The rest is a program's.
    time_limit_s: NotRequired[float]
    gpu: NotRequired[bool]
    depends_on: NotRequired[dict[str, str]]
    folder: NotRequired[str]  # where it runs
    forced: NotRequired[str]


def plan_making(
    planner: "Planner", step: str, calling: "Calling", domain: str, scene: str
) -> tuple[Making, list[JobName]]:
    """Gives the shared part of a task, and the order if the job follows one."""
    task = Making(domain=domain, scene=scene, request=calling.request)
    if calling.is_web:
        task["base_url"] = calling.access["base_url"]
        return task, [] if planner.is_audit else [ORDER]
    folder, access = planner.file.parent, calling.access
    arguments = map(os.path.expanduser, calling.request["command"])
    scripts = (folder / one for one in arguments if one.endswith((".py", ".sh")))
    paths = [*access["depends_on"], *map(str, filter(os.path.isfile, scripts))]
    task |= {
        "time_limit_s": access["time_limit_s"],
        "gpu": access["gpu"],
        "depends_on": {str(number): path for number, path in enumerate(paths)},
        "folder": str(folder),
        "stamp": stamp(paths, planner.layout.root),
    }
    if step in planner.forced:
        task["forced"] = uuid.uuid4().hex
    return task, []


def inputs_job(domain: str, scene: str, are_completed: bool) -> JobName:
    return job_name("complete" if are_completed else "freeze", domain, scene)


def inputs_of(job: Job[Task], domain: str, scene: str, are_completed: bool) -> dict[str, Input]:
    if are_completed:
        return completed_in(job.layout.root, job.record_of(job_name("complete", domain, scene)))
    return crops_of(SceneIndex(job.layout.frozen(domain, scene)))


def make(
    job: Job[Making], inputs: Mapping[str, Input], makes_images: bool
) -> tuple[dict[str, Made], dict[str, Any]]:
    """Makes every instance's file, and gives what to add to the job's record."""
    made = {instance: Made(None, one.note) for instance, one in inputs.items()}
    usable = {instance: one for instance, one in inputs.items() if one.image}
    if SERVICES[job.task["request"]["service"]].client:
        return made | {name: _bought(job, name, one) for name, one in usable.items()}, {}
    program = _Program(job, usable, makes_images)
    return made | program.results(), {"sources": program.sources, "take": program.take}


def publish(
    job: Job[Making], files: Mapping[Path, bytes | Path], provenance: dict[str, Any]
) -> list[Path]:
    """Writes the files and the record, and removes what the job published before but not now."""
    for path, content in files.items():
        data = content if isinstance(content, bytes) else content.read_bytes()
        if digest_if_readable(path) != hashlib.sha256(data).hexdigest():
            with replacing(path) as temporary:
                temporary.write_bytes(data)
    kept = {path.relative_to(job.layout.root).as_posix() for path in files}
    remove_unchanged(job.layout.root, job.previous_record().get("published", {}), kept)
    return [job.record(provenance, files), *files]


def _bought(job: Job[Making], instance: str, given: Input) -> Made:
    assert given.image
    request = for_label(job.task["request"], given.label)
    purchase = Want(Ledger(job.store), instance, request, given.image).purchase
    if purchase.state == "done":
        return Made(purchase.result, None, purchase.provenance())
    if purchase.state == "failed":
        return Made(None, f"{purchase.service}: {purchase.record['reason']}", purchase.provenance())
    raise InputError(f"{purchase.folder} has no result for {instance!r}. Run the study again.")


class _Program:
    def __init__(self, job: Job[Making], inputs: Mapping[str, Input], makes_images: bool) -> None:
        self._job, self._inputs, self._request = job, inputs, job.task["request"]
        self._output: str = self._request.get("output", "image.png" if makes_images else "mesh.glb")
        self._keep = _matte if makes_images else _copy
        self._suffixes = (
            _IMAGE_SUFFIXES if makes_images else (*MESH_SUFFIXES, *_UNREAD_MESH_SUFFIXES)
        )
        _require_readable(self._output)
        self._is_batch = uses(self._request, "manifest")
        self.sources = _dependencies(job.task["depends_on"])
        # Forcing the job starts a new take, which later runs keep to.
        self.take = job.task.get("forced") or job.previous_record().get("take")

    def results(self) -> dict[str, Made]:
        absent = [
            one
            for one in self._inputs
            if not self._job.is_cached(*self._recipe(one), _PROGRAMS_CODE)
        ]
        made = {one: self._stored(one, _pruned) for one in self._inputs if one not in absent}
        for batch in [absent] if self._is_batch and absent else ([one] for one in absent):
            with turn_on_gpu(self._job.layout.work) if self._job.task["gpu"] else nullcontext():
                made |= self._run(batch)
        return made

    def _recipe(self, instance: str) -> tuple[dict[str, Any], dict[str, str | None]]:
        given = self._inputs[instance]
        settings = for_label(self._request, given.label) | {"take": self.take}
        settings |= {"label": given.label} if self._is_batch or uses(settings, "label") else {}
        inputs = {name: one["sha256"] for name, one in self.sources.items()}
        return settings, inputs | {"image": given.sha256}

    def _stored(self, instance: str, compute: Callable[[Path], None]) -> Made:
        entry = self._job.cached(*self._recipe(instance), compute, instance, _PROGRAMS_CODE)
        if _FAILURE_FILE in entry.outputs:
            return Made(None, (entry.folder / _FAILURE_FILE).read_text(encoding="utf-8"))
        return Made(entry.folder / self._output, folder=entry.folder)

    def _run(self, batch: Sequence[str]) -> dict[str, Made]:
        task, made, misplaced = self._job.task, {}, None
        with TemporaryDirectory(prefix="program-", dir=self._job.layout.work.resolve()) as scratch:
            items = [self._item(one, Path(scratch, str(n))) for n, one in enumerate(batch)]
            folder, manifest = Path(task["folder"]), Path(scratch, "manifest.json")
            try:
                code, told = run_program(
                    self._request, items, folder, task["time_limit_s"], manifest
                )
            except KeyboardInterrupt:  # as at a cluster's time limit
                for item in filter(self._is_finished_in_batch, items):
                    self._stored(item.instance, partial(self._keep, item))
                raise
            # A signal is the machine's doing, and a batch's status speaks of no one instance.
            is_own = code is not None and code > 0 and code not in _SHELLS_STATUSES
            is_failure = is_own and self._request["missing_on_error"] and not self._is_batch
            for item in items:
                if (code == 0 and item.output.is_file()) or self._is_finished_in_batch(item):
                    compute = partial(self._keep, item)
                elif code == 0 and (other := self._written_instead(item)):
                    misplaced = other
                    continue
                elif code == 0 or is_failure:
                    why = told if is_failure else f"the program wrote no {self._output}"
                    compute = partial(_note_failure, why)
                else:
                    continue
                made[item.instance] = self._stored(item.instance, compute)
        if misplaced:
            _require_readable(misplaced)
            raise InputError(
                f"the program wrote {misplaced}, and no {self._output}. If that is its result, say "
                f"`output: {misplaced}`. If it failed, it must leave no such file."
            )
        if len(made) < len(batch):
            raise MayPass(
                f"{some_of((one for one in batch if one not in made), 3)}: {told}. What it printed "
                f"is in {self._job.log}. This may be the machine's fault, so it is not counted as "
                "the model's: for that, a program ends with status 0 and no output, or the study "
                "says `missing_on_error: true`."
            )
        return made

    def _is_finished_in_batch(self, item: Item) -> bool:
        """Whether the output is complete. False for a format that does not show where it ends."""
        data = item.output.read_bytes() if self._is_batch and item.output.is_file() else b""
        return is_whole_glb(data) or is_image(data)

    def _written_instead(self, item: Item) -> str | None:
        """Finds a result under another name: a mistake in the study, not the model's failure."""
        files = (one for one in item.output_dir.rglob("*") if one.suffix.lower() in self._suffixes)
        return min((file.relative_to(item.output_dir).as_posix() for file in files), default=None)

    def _item(self, instance: str, folder: Path) -> Item:
        given, output = self._inputs[instance], folder / "output" / self._output
        assert given.image
        output.parent.mkdir(parents=True)
        (image := folder / "input.png").write_bytes(given.image)
        prompt = for_label(self._request, given.label).get("prompt", "")
        return Item(instance, given.label, prompt, image, output, folder / "output")


def _require_readable(output: str) -> None:
    """Refuses a format that we do not read, which would be scored as the model's failure."""
    if output.lower().endswith(_UNREAD_MESH_SUFFIXES):
        raise InputError(
            f"the program's {output} is of a format that is not read. Have it write one of "
            f"{', '.join(MESH_SUFFIXES)}, and name that file in `output`."
        )


def _pruned(_folder: Path) -> None:
    raise MayPass("the store was pruned while this job ran. Run it again.")


def _copy(item: Item, folder: Path) -> None:
    shutil.copytree(item.output_dir, folder, dirs_exist_ok=True)


def _matte(item: Item, folder: Path) -> None:
    if not is_image(image := item.output.read_bytes()):
        raise InputError(f"{item.instance}: the program's output is no PNG, JPEG or WebP image.")
    try:
        with replacing(folder / item.output.relative_to(item.output_dir)) as temporary:
            temporary.write_bytes(matted(image))
    except GenerationFailed as failure:
        _note_failure(str(failure), folder)


def _note_failure(why: str, folder: Path) -> None:
    (folder / _FAILURE_FILE).write_text(f"command: {why}", encoding="utf-8")


def _dependencies(paths: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    sources = {}
    for number, path in ((number, Path(path)) for number, path in paths.items()):
        if not path.exists():
            raise InputError(f"depends_on: there is no {path}.")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            inner = file.relative_to(path)
            if file.is_file() and not {"__pycache__", ".git"} & set(inner.parts):
                sources[Path("depends_on", number, inner).as_posix()] = source(
                    file, file_digest(file)
                )
    return sources
