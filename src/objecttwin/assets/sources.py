"""Listing each generator's files, scene by scene."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from objecttwin.assets.listing import Listing, SheetRow
from objecttwin.assets.patterns import Lister, split_pattern
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.base.sheets import Row, read_sheet
from objecttwin.captures.scenes import Scenes
from objecttwin.formats.fields import parse_axis
from objecttwin.generators.keys import Generator


def sheet_of(generator: Generator, study_folder: Path) -> Path | None:
    """Finds the generator's sheet, if its `assets` is one."""
    return study_folder / Path(str(generator.assets)).expanduser() if generator.has_sheet else None


def base_of(generator: Generator, study_folder: Path) -> Path:
    """Finds the folder at which the paths in a generator's listings start."""
    sheet = sheet_of(generator, study_folder)
    return sheet.parent if sheet else split_pattern(str(generator.assets), study_folder)[0]


class PatternAssets:
    def __init__(self, pattern: str, study_folder: Path) -> None:
        self._typed = pattern
        self._base, self._pattern = split_pattern(pattern, study_folder)
        self._lister = Lister()

    def listing(self, domain: str, scene: str) -> Listing:
        files = sorted(set(self._files({"domain": domain, "scene": scene})))
        return Listing(
            base=str(self._base), source=self._typed, pattern=self._pattern, files=files, rows=[]
        )

    @cached_property
    def has_any(self) -> bool:
        return bool(self._files({}))

    def _files(self, ids: dict[str, str]) -> list[str]:
        try:
            return list(self._lister.files(self._base, self._pattern, ids))
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be listed ({error.strerror}).") from error


class SheetAssets:
    """A sheet of scene, instance and path. Paths start at the sheet's folder."""

    def __init__(self, sheet: Path, domains: list[str], scenes_of: Callable[[str], Scenes]) -> None:
        self._sheet = sheet
        self._rows: dict[tuple[str, str], list[SheetRow]] = defaultdict(list)
        rows = read_sheet(sheet, ["scene", "instance", "path"], ["up", "domain", "input_sha256"])
        self.has_any = any(row.cells["path"] for row in rows)
        for row in rows:
            where = f"{sheet}, line {row.line}"
            candidates = domains
            if typed := row.cells.get("domain"):
                candidates = [Names(domains).require(typed, f"{where}: the study has no domain")]
            if place := place_of(row.cells["scene"], candidates, scenes_of, where):
                self._rows[place].append(_parse(row, where, sheet.parent))

    def listing(self, domain: str, scene: str) -> Listing:
        rows = self._rows[domain, scene]
        return Listing(
            base=str(self._sheet.parent),
            source=str(self._sheet),
            pattern=None,
            files=[row["path"] for row in rows if row["path"]],
            rows=rows,
        )


def place_of(
    typed: str, domains: list[str], scenes_of: Callable[[str], Scenes], where: str
) -> tuple[str, str] | None:
    """Finds a row's domain and scene; None if it may be in a domain that is not on this machine."""
    at_hand = []
    for domain in domains:
        with suppress(InputError):  # raised again by any job that needs that domain
            at_hand.append(scenes_of(domain))
    places = [
        (scenes.name, scene)
        for scenes in at_hand
        if (scene := scenes.find(typed) or (typed if typed in scenes.excluded else None))
    ]
    if len(places) > 1:
        names = " and ".join(domain for domain, _ in places)
        raise InputError(f"{where}: {names} each have a scene {typed!r}. Add a column `domain`.")
    if not places and len(at_hand) == len(domains):
        hint = Names(scene for scenes in at_hand for scene in scenes.used).hint(typed)
        raise InputError(f"{where}: the study has no scene {typed!r}. {hint}")
    return places[0] if places else None


def _parse(row: Row, where: str, folder: Path) -> SheetRow:
    try:
        up = parse_axis(row.cells["up"]) if row.cells.get("up") else None
    except ValueError as error:
        raise InputError(f"{where}: up: {error}.") from error
    if "\0" in (path := row.cells["path"].replace("\\", "/")):
        raise InputError(f"{where}: the path holds a null character. Type it again.")
    path = str(Path(path).expanduser()) if path.startswith("~/") else path
    # A Mac writes accents as characters apart, in a sheet or in a file's name.
    spellings = (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))
    path = next((one for one in spellings if os.path.lexists(folder / one)), path)
    parsed = SheetRow(instance=row.cells["instance"], path=path, up=up, line=row.line)
    if digest := row.cells.get("input_sha256", "").lower():
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError(f"{where}: input_sha256 is not a `sha256` of inputs/manifest.csv.")
        parsed["input_sha256"] = digest
    return parsed
