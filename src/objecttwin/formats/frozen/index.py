"""A frozen scene's records, read without opening any array, and the checks for adopting one."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json, read_unaltered
from objecttwin.formats.fields import AUTO
from objecttwin.formats.frozen.files import FORMAT_VERSION, SCENE_FILE, STUDY_FILE
from objecttwin.formats.settings import OPT_IN_SETTINGS
from objecttwin.formats.tables.terms import DEPTH_ORIGIN, SENSOR

# Raised when a release measures something else under the same settings.
PROTOCOL_VERSION = 1


class SceneIndex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = read_json(folder / SCENE_FILE, FORMAT_VERSION)
        self.study = read_json(folder / STUDY_FILE, FORMAT_VERSION)
        if file_digest(folder / SCENE_FILE) != self.study.get("scene_sha256"):
            raise InputError(
                f"{folder / SCENE_FILE}: altered since freezing. Freeze or copy it again."
            )
        self.instances: dict[str, Any] = self.record["instances"]
        self.labels: dict[str, str] = {
            row["instance"]: row["label"] for row in self.record["inventory"]
        }

    def read(self, name: str) -> bytes:
        """Reads one of the scene's files, and checks it against its digest."""
        fix = "Freeze or copy the scene again."
        return read_unaltered(self.folder / name, self.record["files"][name], fix)

    @property
    def depth_origin(self) -> str:
        return str(self.record.get(DEPTH_ORIGIN, SENSOR))

    @property
    def m_per_unit(self) -> float | None:
        """The scale that brought the capture to metres, if it needed one."""
        return float(self.record["scale"]["m_per_unit"]) if "scale" in self.record else None

    @property
    def facts(self) -> dict[str, Any]:
        """What the verdict and the report tell of the scene, beside its scores."""
        return {
            "agreement": self.record.get("agreement"),
            "tolerance_m": self.record["tolerance_m"],
            "occlusion": self.study["occlusion"],
            **{key: self.record[key] for key in (DEPTH_ORIGIN, "scale") if key in self.record},
        }

    @property
    def protocol_digest(self) -> str:
        """Of the measurement settings: the `protocol` column."""
        settings = self.record["protocol"] | {
            "version": PROTOCOL_VERSION,
            "tolerance_m": self.record["tolerance_m"],
            "occlusion": self.study["occlusion"],
        }
        return json_digest(settings)[:16]

    def geometry_digest(self, instance: str) -> str:
        """Hashes all that is frozen of an instance and can reach its scores."""
        record, files = self.instances[instance], self.record["files"]
        return json_digest(
            {
                "up": self.record["up"],
                "arrays": files[record["arrays"]],
                "anchor": record["anchor"],
                **{
                    key: record["crop"][key] for key in record["crop"].keys() & {"color_from_depth"}
                },
                "views": [
                    view | {"depth": files[view["depth"]]}
                    for view in record["views"]
                    if view["role"] != "evidence"
                ],
            }
        )

    def evidence_digest(self, instance: str) -> str:
        """Hashes an instance's evidence views, which reach `fitted` and no other placement."""
        views, files = self.instances[instance]["views"], self.record["files"]
        return json_digest(
            [view | {"depth": files[view["depth"]]} for view in views if view["role"] == "evidence"]
        )


def verified_files(index: SceneIndex) -> dict[str, str]:
    """Verifies each of the scene's files, and gives its digest by its path from the folder."""
    files: dict[str, str] = index.record["files"]
    for name in files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f"{index.folder / SCENE_FILE}: names a file outside its own folder.")
        index.read(name)
    return files | {SCENE_FILE: index.study["scene_sha256"]}


def require_settings(index: SceneIndex, asked: Mapping[str, Any]) -> None:
    """Refuses a scene frozen otherwise than `asked`: the settings that the study spells out."""
    frozen = dict.fromkeys(OPT_IN_SETTINGS, False) | index.record["protocol"]
    frozen |= {key: index.record[key] for key in ("up", "tolerance_m")}
    if asked.get("up") == AUTO and index.record.get("is_up_found"):
        frozen["up"] = AUTO
    for key, value in asked.items():
        if key in frozen and value != frozen[key]:
            raise InputError(
                f"{index.folder} was frozen with {key}: {frozen[key]}, but the study says {value}. "
                "Remove that key, or freeze again from the raw capture."
            )
