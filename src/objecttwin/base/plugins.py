"""Tables of plug-ins: measures, capture formats, controls, services and their like."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

Plugin = TypeVar("Plugin")


class Table(Mapping[str, Plugin]):
    """Plug-ins by the names of their modules, each imported when it is first asked for.

    A module declares its plug-in as `attribute`. Write each module's whole name on a line of its
    own, where a step's code digest finds it.
    """

    def __init__(self, attribute: str, *modules: str) -> None:
        self._attribute = attribute
        self.modules = {module.rpartition(".")[2]: module for module in modules}

    def __getitem__(self, name: str) -> Plugin:
        return getattr(import_module(self.modules[name]), self._attribute)

    def __contains__(self, name: object) -> bool:
        return name in self.modules

    def __iter__(self) -> Iterator[str]:
        return iter(self.modules)

    def __len__(self) -> int:
        return len(self.modules)
