"""What the study says of one generator's scenes: their files, frames and sheets."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict

from objecttwin.assets.listing import Listing
from objecttwin.assets.patterns import fill, matching
from objecttwin.assets.scenes.matrices import require_similarity
from objecttwin.assets.sources import PatternAssets, place_of
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.base.sheets import Row, read_sheet
from objecttwin.captures.scenes import Scenes
from objecttwin.formats.fields import Vector
from objecttwin.generators.keys import Generator
from objecttwin.generators.scene_keys import CAMERA_SIGNS, frame_id
from objecttwin.meshes import MESH_SUFFIXES

Place = tuple[str, str]  # domain, scene
_SHEET_KEYS = ("seen_frame", "camera_frame", "part_poses", "matches")
_POSE_SIZES = {"scale": (1, 3), "rotation": (4,), "translation": (3,)}
_FATES = ("matched", "missed", "background", "extra")
# What printing a tensor or an array adds to its numbers.
_WRAPPING = re.compile(r"\w+=[^,)]*|tensor|array|np\.float\d+|[\[\]()]")


class PartPose(TypedDict):
    part: str
    scale: list[float]
    rotation: list[float]  # a quaternion, w first
    translation: list[float]


class Override(TypedDict):
    part: str
    instance: str  # empty if it is none
    fate: str


class Request(TypedDict):
    """All that is said of one scene, beside its files."""

    frame: str | None
    metric: bool  # whether its scale is known
    up: Vector | None
    seen_frame: int | None
    camera_frame: int | None
    world_from_scene: list[float] | str | None  # or its file
    part_poses: list[PartPose] | None
    overrides: list[Override]
    overrides_file: NotRequired[str]


def frames_of(request: Request) -> list[int]:
    """Lists the frames that a request names."""
    return sorted(
        {one for one in (request["seen_frame"], request["camera_frame"]) if one is not None}
    )


def sheets_of(generator: Generator, study_folder: Path) -> dict[str, Path]:
    """Finds a `scene`'s sheets, by their keys."""
    typed = {key: getattr(generator, key) for key in _SHEET_KEYS}
    return {key: _path(one, study_folder) for key, one in typed.items() if isinstance(one, str)}


def _path(typed: str, study_folder: Path) -> Path:
    return study_folder / Path(typed.strip().replace("\\", "/")).expanduser()


class SceneRequests:
    def __init__(
        self,
        name: str,
        generator: Generator,
        study_folder: Path,
        domains: list[str],
        scenes_of: Callable[[str], Scenes],
    ) -> None:
        assert generator.scene
        self._name, self._generator, self._folder = name, generator, study_folder
        self._domains, self._scenes_of = domains, scenes_of
        self.files = PatternAssets(generator.scene, study_folder)
        self.sheets = sheets_of(generator, study_folder)
        self._frames = {key: self._frames_of(key) for key in ("seen_frame", "camera_frame")}
        if isinstance(matrix := generator.world_from_scene, list):
            require_similarity(matrix, f"generators.{name}.world_from_scene")

    def listing(self, domain: str, scene: str) -> Listing:
        """Lists the scene's mesh files, or if there is none, whatever the pattern finds."""
        listing, ids = self.files.listing(domain, scene), {"domain": domain, "scene": scene}
        found = matching(listing["files"], str(listing["pattern"]), ids)
        meshes = [file for file in found if file.lower().endswith(MESH_SUFFIXES)]
        return listing | {"files": meshes or found[:1]}

    def request(self, domain: str, scene: str) -> Request:
        generator, place = self._generator, (domain, scene)
        seen, camera = (self._frame(key, place) for key in self._frames)
        is_in_camera, matrix = generator.frame in CAMERA_SIGNS, generator.world_from_scene
        if isinstance(matrix, str):
            matrix = str(_path(fill(matrix, {"domain": domain, "scene": scene}), self._folder))
        if generator.unit == "capture":  # a matrix leads to the capture's own unit
            matrix = [float(row == column) for row in range(4) for column in range(4)]
        is_metric = not is_in_camera if generator.metric is None else generator.metric
        request = Request(
            frame=generator.frame,
            metric=is_metric and bool(generator.frame or matrix),
            up=generator.up,
            seen_frame=seen,
            camera_frame=seen if is_in_camera and camera is None else camera,
            world_from_scene=matrix,
            part_poses=self._poses[place] if generator.part_poses else None,
            overrides=self._overrides[place] if generator.matches else [],
        )
        if request["overrides"]:
            request["overrides_file"] = str(self.sheets["matches"])
        return request

    def require_outside(self, rewritten: Sequence[Path]) -> None:
        """Refuses a `matches` sheet in one of the folders that every run writes again."""
        sheet = self.sheets.get("matches")
        if sheet and any(sheet.resolve().is_relative_to(one.resolve()) for one in rewritten):
            raise InputError(
                f"{sheet}: each run writes this file again. Copy it beside the study, and name the "
                "copy in `matches`."
            )

    def _frame(self, key: str, place: Place) -> int | None:
        frames = self._frames[key]
        if isinstance(frames, dict) and place not in frames:
            where = self.sheets.get(key) or f"generators.{self._name}.{key}"
            raise InputError(f"{where}: names no frame for {'/'.join(place)}. Add that scene.")
        return frames[place] if isinstance(frames, dict) else frames

    def _frames_of(self, key: str) -> dict[Place, int] | int | None:
        typed: dict[str, int] | int | str | None = getattr(self._generator, key)
        frames: dict[Place, int] = {}
        if isinstance(typed, dict):
            where = f"generators.{self._name}.{key}"
            for name, frame in typed.items():
                domain, _, scene = name.rpartition("/")
                cells = {"domain": domain, "scene": scene}
                if place := self._place(cells, where, " Write it as DOMAIN/SCENE."):
                    frames[place] = frame
            return frames
        if not isinstance(typed, str):
            return typed
        for place, row, where in self._rows(key, ["frame"]):
            try:
                frame = frame_id(row.cells["frame"])
            except ValueError as error:
                raise InputError(f"{where}: {error}.") from error
            if frames.setdefault(place, frame) != frame:
                raise InputError(f"{where}: {place[1]} already has a frame. Keep one row for it.")
        return frames

    @cached_property
    def _poses(self) -> dict[Place, list[PartPose]]:
        poses = defaultdict(list)
        for place, row, where in self._rows("part_poses", ["part", *_POSE_SIZES]):
            scale, rotation, translation = (_numbers(row, one, where) for one in _POSE_SIZES)
            if min(scale) <= 0 or not 0.9 < sum(x * x for x in rotation) < 1.1:
                raise InputError(
                    f"{where}: scale must be positive, and rotation a unit quaternion, w first."
                )
            part = row.cells["part"]
            poses[place].append(
                PartPose(part=part, scale=scale, rotation=rotation, translation=translation)
            )
        return poses

    @cached_property
    def _overrides(self) -> dict[Place, list[Override]]:
        overrides = defaultdict(list)
        for place, row, where in self._rows("matches", ["part", "instance"], ["fate"]):
            part, instance = row.cells["part"], row.cells["instance"]
            fate = fold(row.cells.get("fate", ""))
            if fate and fate not in _FATES:
                raise InputError(f"{where}: fate is {fate!r}. Write matched, background or extra.")
            if instance and fate in ("background", "extra"):
                raise InputError(
                    f"{where}: the part is said to be both {fate} and {instance!r}. Empty the "
                    "instance, or make the fate `matched`."
                )
            if part:  # a row with none only reports a missed instance
                fate = "matched" if instance else fate if fate == "background" else "extra"
                overrides[place].append(Override(part=part, instance=instance, fate=fate))
        return overrides

    def _rows(
        self, key: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Iterator[tuple[Place, Row, str]]:
        """Yields this generator's rows of a sheet, each with its scene and where it stands."""
        sheet = self.sheets[key]
        rows = read_sheet(sheet, ["scene", *required], [*optional, "domain", "generator"])
        own = Names([self._name])
        kept = [row for row in rows if own.find(row.cells.get("generator") or self._name)]
        if rows and not kept:
            raise InputError(
                f"{sheet}: no row is for the generator {self._name!r}. Correct the column "
                "`generator`, or remove it."
            )
        for row in kept:
            where = f"{sheet}, line {row.line}"
            if place := self._place(row.cells, where):
                yield place, row, where

    def _place(self, cells: dict[str, str], where: str, fix: str = "") -> Place | None:
        domains = self._domains
        if typed := cells.get("domain"):
            domains = [Names(domains).require(typed, f"{where}: the study has no domain")]
        try:
            return place_of(cells["scene"], domains, self._scenes_of, where)
        except InputError as error:
            told = str(error)
            raise InputError(
                told.replace(" Add a column `domain`.", fix) if fix else told
            ) from None


def _numbers(row: Row, column: str, where: str) -> list[float]:
    text, sizes = _WRAPPING.sub(" ", row.cells[column]), _POSE_SIZES[column]
    # A comma between digits is a decimal one, unless the cell has too few numbers that way.
    for words in (re.sub(r"(?<=\d),(?=\d)", ".", text), text):
        try:
            numbers = [float(one) for one in re.split(r"[\s,;]+", words) if one]
        except ValueError:
            continue
        if len(numbers) in sizes and all(abs(one) < 1e12 for one in numbers):
            return numbers
    raise InputError(
        f"{where}: {column} is {row.cells[column][:60]!r}. It takes "
        f"{' or '.join(map(str, sizes))} numbers in one cell, with spaces between them."
    )
