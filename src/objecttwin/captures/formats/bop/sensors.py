"""The files of each of a BOP scene's sensors, and recognizing a data set by them."""

from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, listed, some_of
from objecttwin.captures.folders import matches
from objecttwin.captures.reader import Recognized

_CAMERAS = "scene_camera"
# The sensors on which BOP scores XYZ-IBD, IPD, ITODD-MV and HOT3D. XYZ-IBD has a Photoneo too.
_SCORED = ("xyz", "photoneo", "3dlong", "rgb", "gray1")


class Sensor(NamedTuple):
    """Where one sensor's files are. A scene's only sensor may have no name."""

    scene: Path
    name: str = ""

    def path(self, stem: str, suffix: str = "") -> Path:
        return self.scene / (f"{stem}_{self.name}{suffix}" if self.name else stem + suffix)

    @property
    def cameras(self) -> Path:
        return self.path(_CAMERAS, ".json")

    @property
    def annotations(self) -> Path:
        return self.path("scene_gt", ".json")

    @property
    def depth(self) -> Path:
        return self.path("depth")

    @property
    def color_folders(self) -> list[Path]:
        """Lists where the photographs may be. HOT3D's folders bear the bare name."""
        return [self.path("rgb"), self.path("gray"), *[self.scene / self.name] * bool(self.name)]

    @property
    def paths(self) -> list[Path]:
        return [self.cameras, self.annotations, self.depth, *self.color_folders]


def named_sensors(scene: Path) -> list[Sensor]:
    files = matches(scene, f"{_CAMERAS}_?*.json")
    return [Sensor(scene, path.stem.removeprefix(f"{_CAMERAS}_")) for path in files]


def _described(sensors: list[Sensor]) -> str:
    return listed(one.name + " (no depth)" * (not one.depth.is_dir()) for one in sensors)


def sensor_of(scene: Path, typed: str | None) -> Sensor:
    """Finds the sensor that the study names, or else the scene's only one."""
    plain = Sensor(scene)
    if typed is None and plain.cameras.exists():
        return plain
    sensors = named_sensors(scene)
    if typed is None:
        if len(sensors) > 1:
            raise InputError(f"{scene}: has the sensors {_described(sensors)}. Set `sensor`.")
        return sensors[0] if sensors else plain
    if name := Names(one.name for one in sensors).find(typed):
        return Sensor(scene, name)
    if sensors:
        raise InputError(
            f"{scene}: has no sensor {typed}, only {_described(sensors)}. Correct `sensor`, or "
            "`exclude` the scene."
        )
    if plain.cameras.exists():
        raise InputError(f"{scene}: has one sensor, whose files bear no name. Remove `sensor`.")
    return Sensor(scene, typed)  # whose missing files will be named


def recognize_bop(folder: Path) -> Recognized | None:
    """Takes a data set, one of its splits, or one scene."""
    name, only = f"{_CAMERAS}*.json", {}
    if files := matches(folder, name):
        only = {"scenes": [folder.name]}
    files = files or matches(folder, f"[0-9]*/{name}") or matches(folder, f"*/[0-9]*/{name}")
    annotated = [
        path for path in files if path.with_name(path.name.replace(_CAMERAS, "scene_gt")).exists()
    ]
    # Real images before rendered ones, such as those of `train_pbr`.
    scenes = sorted(
        dict.fromkeys(path.parent for path in annotated or files),
        key=lambda scene: [not scene.parent.name.startswith(one) for one in ("test", "val")],
    )
    if not scenes:
        return None
    split, *others = dict.fromkeys(scene.parent for scene in scenes)
    keys: dict[str, Any] = {"root": split.parent, "split": split.name, **only}
    doubts = {"split": f"there is also {some_of(one.name for one in others)}"} if others else {}
    if not Sensor(scenes[0]).cameras.exists() and (sensors := named_sensors(scenes[0])):
        ranks = {name: rank for rank, name in enumerate(_SCORED)}
        sensors.sort(key=lambda one: (not one.depth.is_dir(), ranks.get(one.name, len(ranks))))
        keys["sensor"] = sensors[0].name
        if len(sensors) > 1:
            doubts["sensor"] = f"there is also {_described(sensors[1:])}"
    models = [path.parent.name for path in matches(split.parent, "models*/obj_*.ply")]
    if "models" not in models:
        keys["models"] = models[0] if models else None
        doubts["models"] = "`root` has no folder `models`, of the scans"
    return Recognized(keys, doubts)
