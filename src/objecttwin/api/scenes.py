"""Opening a frozen scene to score meshes against it."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from objecttwin.api.instances import Instance, Opened
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.controls.table import CONTROLS
from objecttwin.formats.frozen.files import SCENE_FILE
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.formats.settings import Scoring
from objecttwin.formats.validation import validated
from objecttwin.jobs.records import read_record
from objecttwin.protocol.stored import StoredInstances


class Scene(Mapping[str, Instance]):
    """A scene's included instances by id, each read from disk when it is asked for."""

    def __init__(self, opened: Opened) -> None:
        self._opened, self._ids = opened, opened.index.instances
        stored = StoredInstances(opened.index)
        # A loop asks for the same instance again and again.
        self._instance = lru_cache(4)(lambda name: Instance(opened, stored.read(name)))

    @property
    def depth_origin(self) -> str:
        """Where the depth behind every score came from: `sensor`, `predicted` or `rendered`."""
        return self._opened.index.depth_origin

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, instance: str) -> Instance:
        if instance not in self._ids:
            raise KeyError(f"no frozen instance {instance!r}. {Names(self).hint(str(instance))}")
        return self._instance(instance)

    def __reduce__(self) -> tuple[type["Scene"], tuple[Opened]]:
        """Pickles the scene unread, so that a data loader can hand it to its workers."""
        return Scene, (self._opened,)


def open_frozen(
    results: str | os.PathLike[str],
    domain: str,
    scene: str,
    *,
    scoring: Mapping[str, Any] | None = None,
    controls: Mapping[str, Mapping[str, Any]] | None = None,
    whole_scans: bool | None = None,
) -> Scene:
    """Opens one scene that `objecttwin freeze` or `run` has frozen into `results`, by instance.

    The keywords take what the study's keys of those names do. `whole_scans` is by default the
    domain's, when it was frozen.
    """
    layout = Layout(Path(results).absolute())
    folder = layout.frozen(domain, scene)
    if not (folder / SCENE_FILE).is_file():
        found = sorted(folder.parents[1].glob(f"*/*/{SCENE_FILE}"))
        others = some_of("/".join(path.parts[-3:-1]) for path in found)
        fix = f"It holds {others}." if found else "Run `objecttwin freeze` first."
        raise InputError(f"{results} has no frozen scene {domain}/{scene}. {fix}")
    for name in controls or ():
        if name not in CONTROLS:
            raise InputError(
                f"controls: there is no control {name!r}. {Names(CONTROLS).hint(name)}"
            )
    if whole_scans is None:
        whole_scans = _has_whole_scans(layout.provenance(job_name("freeze", domain, scene)))
    asked = validated(Scoring, scoring or {}, Path("scoring"))
    groups = asked.groups(whole_scans), asked.colour_groups()
    return Scene(Opened(SceneIndex(folder), *groups, dict(controls or {})))


def _has_whole_scans(record: Path) -> bool:
    try:
        task = read_record(record)["task"]
    except InputError:  # a frozen scene may be copied without its record
        return False
    # Records from before the key was added have its default.
    return task.get("whole_scans", task["capture"]["format"] == "bop")
