"""`frozen`: scenes that were frozen elsewhere. They are copied, and there is no capture to open."""

from pathlib import Path
from typing import NoReturn, Self

from pydantic import model_validator

from objecttwin.base.errors import InputError
from objecttwin.base.names import file_name, from_file_name
from objecttwin.captures.domains import Domain
from objecttwin.captures.folders import subfolders
from objecttwin.captures.reader import Format, Reader, Recognized
from objecttwin.formats.frozen.files import SCENE_FILE, STUDY_FILE


class FrozenDomain(Domain):
    """Scenes that were frozen elsewhere. `root` is a copy of `frozen/DOMAIN`, or of `frozen`.

    It takes `scenes`, `exclude`, `scene_groups` and `whole_scans`. Whatever else the study says
    must be as it was frozen, but for `protocol.occlusion`.
    """

    @model_validator(mode="after")
    def _nothing_to_read(self) -> Self:
        kept = {"format", "root", "scenes", "exclude", "scene_groups", "whole_scans"}
        if extra := sorted(self.model_fields_set - kept - {"up", "tolerance_m"}):
            raise ValueError(f"freezing has settled {', '.join(extra)}; remove that here")
        return self

    def named(self, name: str) -> Self:
        """Goes down to the domain's own folder, where `root` is the whole of `frozen/`."""
        own = self.root / name
        is_whole = own.is_dir() and not (own / SCENE_FILE).exists()
        return self.model_copy(update={"root": own}) if is_whole else self


class FrozenReader(Reader[FrozenDomain]):
    @staticmethod
    def list_scenes(domain: FrozenDomain) -> list[str]:
        folders = subfolders(domain.root)
        if not any((domain.root / name / SCENE_FILE).exists() for name in folders):
            raise InputError(
                f"{domain.root}: holds no frozen scene. Point `root` at a copy of frozen/DOMAIN."
            )
        return [from_file_name(name) for name in folders]

    @property
    def folder(self) -> Path:
        return self.domain.root / file_name(self.scene)

    def watched_paths(self) -> list[Path]:
        return [self.folder]

    def read_stream(self) -> NoReturn:
        raise InputError(f"{self.folder}: is frozen already, and holds no raw capture.")

    labelled_scan = read_stream


def _recognize(folder: Path) -> Recognized | None:
    """Takes a copy of `frozen/DOMAIN`, or one scene of it."""

    def is_scene(place: Path) -> bool:
        return (place / SCENE_FILE).is_file() and (place / STUDY_FILE).is_file()

    if is_scene(folder):
        return Recognized({"root": folder.parent, "scenes": [from_file_name(folder.name)]})
    has_scenes = any(is_scene(folder / name) for name in subfolders(folder))
    return Recognized({"root": folder}) if has_scenes else None


FORMAT = Format(FrozenDomain, FrozenReader, is_frozen=True, recognize=_recognize)
