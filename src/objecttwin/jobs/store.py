"""The store: a folder for each computed result, named by the hash of its recipe."""

import logging
import shutil
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from objecttwin.base.digests import folder_digests, json_digest
from objecttwin.base.errors import Mishap, writing
from objecttwin.base.files import copy_unless_there, read_json_or_none, write_json
from objecttwin.jobs.code import Code

FORMAT_VERSION = 1
SCRATCH, USERS = "scratch", "users"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """All that a result depends on. It holds no absolute path, time or thread count."""

    step: str
    code: Code
    settings: Mapping[str, Any]
    inputs: Mapping[str, str | None]  # name to SHA-256; None for a file that is absent

    @property
    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("step", "code", "settings", "inputs")}

    @cached_property
    def key(self) -> str:
        return json_digest(self.fields)


@dataclass(frozen=True)
class Entry:
    recipe: Recipe
    folder: Path  # holds the outputs
    outputs: dict[str, str]  # relative path to SHA-256
    is_new: bool = False  # it was computed just now, not found

    def publish(self, destination: Path, names: Mapping[str, str] | None = None) -> None:
        """Copies out the outputs, or those that `names` renames, where they are not there yet."""
        for name, new_name in ({n: n for n in self.outputs} if names is None else names).items():
            copy_unless_there(self.folder / name, destination / new_name, self.outputs[name])

    def provenance(self) -> dict[str, Any]:
        return {"key": self.recipe.key, "recipe": self.recipe.fields, "outputs": self.outputs}


@dataclass(frozen=True)
class Store:
    root: Path

    def register(self, results: Path) -> None:
        """Notes a results folder that uses the store, so that pruning keeps its entries."""
        record = {"format_version": FORMAT_VERSION, "results": str(results.resolve())}
        path = self.root / USERS / f"{json_digest(record)[:16]}.json"
        if read_json_or_none(path, FORMAT_VERSION) != record:
            try:
                write_json(path, record)
            except PermissionError as error:
                raise Mishap(
                    f"{path.parent}: cannot be written ({error.strerror}). To share a store, its "
                    "users need one group, `chmod -R g+w` on it, and `umask 002`."
                ) from error

    def has(self, recipe: Recipe) -> bool:
        return _intact(recipe, self._home(recipe)) is not None

    def _home(self, recipe: Recipe) -> Path:
        return self.root / recipe.step / recipe.key[:2] / recipe.key

    def fetch(self, recipe: Recipe, compute: Callable[[Path], None], what: str) -> Entry:
        """Gives the recipe's entry. If there is none, `compute` fills an empty folder with it."""
        home = self._home(recipe)
        if entry := _intact(recipe, home):
            _log.info("cached %s", what)
            return entry
        scratch = self.root / SCRATCH / uuid.uuid4().hex
        try:
            with writing(self.root):
                (scratch / "files").mkdir(parents=True)
                compute(scratch / "files")
            outputs = folder_digests(scratch / "files")
            # No time or host: whoever computes a lost entry again must restore the same bytes.
            record = {"format_version": FORMAT_VERSION, **Entry(recipe, home, outputs).provenance()}
            write_json(scratch / "entry.json", record)
            _log.info("computed %s", what)
            new = Entry(recipe, home / "files", outputs, is_new=True)
            return _install(recipe, scratch, home) or new
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _intact(recipe: Recipe, home: Path) -> Entry | None:
    record = read_json_or_none(home / "entry.json", FORMAT_VERSION)
    if not record or record.get("key") != recipe.key:
        return None
    outputs = folder_digests(home / "files")
    return Entry(recipe, home / "files", outputs) if outputs == record.get("outputs") else None


def _install(recipe: Recipe, scratch: Path, home: Path) -> Entry | None:
    """Renames the new entry into place, or returns the one that another job put there first."""
    home.parent.mkdir(parents=True, exist_ok=True)
    for attempt in range(3):
        try:
            scratch.rename(home)
        except OSError:
            if entry := _intact(recipe, home):
                return entry
            if attempt == 2:
                raise
            damaged = scratch.with_name(uuid.uuid4().hex)
            with suppress(FileNotFoundError):  # another job may clear the damage first
                home.rename(damaged)
            shutil.rmtree(damaged, ignore_errors=True)
        else:
            break
    return None
