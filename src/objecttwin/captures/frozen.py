"""`frozen`: scenes that were frozen elsewhere. They are copied, and there is no capture to open."""

from pathlib import Path
from typing import NoReturn

from objecttwin.base.errors import InputError
from objecttwin.base.names import file_name, from_file_name
from objecttwin.captures.domains import FrozenDomain
from objecttwin.captures.folders import subfolders
from objecttwin.captures.reader import Reader
from objecttwin.formats.frozen.files import SCENE_FILE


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
