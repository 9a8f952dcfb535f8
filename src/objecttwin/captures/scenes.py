"""Which of a domain's scenes the study uses, and what it says of their instances."""

from pathlib import Path
from typing import TypedDict

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.base.sheets import read_sheet
from objecttwin.base.text import read_text
from objecttwin.captures.domains import Domain
from objecttwin.captures.folders import matches, unpacking_hint
from objecttwin.formats.layout import Layout

_YES = {"", "yes", "y", "true", "t", "1", "1.0", "x", "keep"}
_NO = {"no", "n", "false", "f", "0", "0.0", "drop", "skip", "exclude"}
# What a run or a check leaves, in a folder or in a folder of such folders.
_EARLIER_RESULTS = [
    str(mark)
    for layout in (Layout(Path()), Layout(Path("*")))
    for mark in (layout.receipt("*").parent, layout.work / "lock", layout.overlay("*", "*"))
]


class Choice(TypedDict):
    """A row of the `instances` sheet."""

    instance: str
    label: str
    keep: bool
    line: int


def _is_no_scene(domain: Domain, name: str, results: Path) -> bool:
    """Whether a folder of `root` holds results or instances, and nothing of a capture."""
    if not captures.FORMATS[domain.format].takes_any_folder:
        return False
    folder = domain.root / name
    places = (results, *captures.instance_keys(domain).values())
    ours = (path.resolve() for path in places if isinstance(path, Path))
    if not (
        any(path.is_relative_to(folder.resolve()) for path in ours)
        or any(matches(folder, pattern) for pattern in _EARLIER_RESULTS)
    ):
        return False
    watched = captures.watched_paths(domain, name)
    return not any(path.is_relative_to(folder) and path.exists() for path in watched)


class Scenes:
    """A domain's scenes: all that its root holds, and those that are `used` or `excluded`."""

    def __init__(self, name: str, domain: Domain, results: Path) -> None:
        self.name, self.domain, self._reader = name, domain, captures.FORMATS[domain.format].reader
        try:
            listed = captures.list_scenes(domain)
        except InputError as error:
            raise InputError(f"domains.{name}: {error}") from error
        listed = [scene for scene in listed if not _is_no_scene(domain, scene, results)]
        self._by_key = {self._reader.scene_key(scene): scene for scene in listed}
        self._names = Names(listed)
        key = f"domains.{name}"
        wanted = self._wanted()
        # A scene can be excluded because its download is missing altogether.
        absent = set(domain.exclude).intersection(wanted or ())
        self.excluded = {
            (self.find(typed) or typed)
            if typed in absent
            else self.need(typed, f"{key}.exclude"): why
            for typed, why in domain.exclude.items()
        }
        if wanted is not None:
            listed = [self.need(typed, f"{key}.scenes") for typed in wanted if typed not in absent]
        self.used = sorted(set(listed) - set(self.excluded))
        if not self.used:
            raise InputError(f"{key}: no scene is left. Check `scenes` and `exclude`.")
        for typed in domain.scale or ():
            if typed not in absent:
                self.need(typed, f"{key}.scale")
        self._groups = {
            self.need(typed, f"{key}.scene_groups"): group
            for typed, group in domain.scene_groups.items()
        }

    def find(self, typed: str) -> str | None:
        return self._names.find(typed) or self._by_key.get(self._reader.scene_key(typed))

    def need(self, typed: str, where: str) -> str:
        if scene := self.find(typed):
            return scene
        raise InputError(
            f"{where}: {self.domain.root} has no scene {typed!r}. {self._names.hint(typed)}"
            + unpacking_hint(self.domain.root)
        )

    def group(self, scene: str) -> str:
        return self._groups.get(scene) or self._reader.scene_group(scene)

    def choices(self) -> dict[str, list[Choice]] | None:
        """Reads the `instances` sheet's rows by scene; None without a sheet."""
        sheet = self.domain.instances
        if sheet is None:
            return None
        by_scene: dict[str, list[Choice]] = {scene: [] for scene in self.used}
        rows = read_sheet(sheet, ["scene", "instance"], ["label", "keep", "domain"])
        for row in rows:
            if fold(row.cells.get("domain") or self.name) != fold(self.name):
                raise InputError(
                    f"{sheet}, line {row.line}: is for the domain {row.cells['domain']!r}, not "
                    f"{self.name!r}. Give each domain a sheet of its own."
                )
        marks = {fold(row.cells.get("keep", "")) for row in rows}
        if "" in marks and marks & (_YES - {""}):
            line = next(row.line for row in rows if not row.cells["keep"])
            raise InputError(
                f"{sheet}, line {line}: keep is empty here but says yes elsewhere, so it could "
                "mean either. Fill in yes or no."
            )
        for row in rows:
            where, keep = f"{sheet}, line {row.line}", fold(row.cells.get("keep", ""))
            if keep not in _YES | _NO:
                raise InputError(f"{where}: keep is {row.cells['keep']!r}. Write yes or no.")
            if row.cells["scene"] not in self.excluded:
                by_scene.setdefault(self.need(row.cells["scene"], where), []).append(
                    Choice(
                        instance=row.cells["instance"],
                        label=row.cells.get("label", ""),
                        keep=keep in _YES,
                        line=row.line,
                    )
                )
        return by_scene

    def _wanted(self) -> list[str] | None:
        scenes = self.domain.scenes
        if not isinstance(scenes, Path):
            return scenes
        if not scenes.is_file():
            raise InputError(
                f"domains.{self.name}.scenes: there is no split file {scenes}. "
                f"To name scenes, write a list: [{scenes.name}]."
            )
        lines = (line.strip(' \t,;"') for line in read_text(scenes).splitlines())
        return [line for line in lines if line and not line.startswith("#")]
