"""Runs a step in a conda environment, which holds ObjectTwin's libraries but not ObjectTwin.

The first argument is the site-packages that has ObjectTwin's version; the rest are the step's.
PYTHONPATH would not do, since all the other packages in that folder would come with it.
"""

import runpy
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from typing import Any


class _ObjectTwinAlone:
    def __init__(self, site_packages: str) -> None:
        self._metadata = DistributionFinder.Context(name="objecttwin", path=[site_packages])

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        source = str(Path(__file__).resolve().parents[2])
        return PathFinder.find_spec(name, [source]) if name == "objecttwin" else None

    def find_distributions(self, context: DistributionFinder.Context) -> Iterable[Distribution]:
        return PathFinder.find_distributions(self._metadata) if context.name == "objecttwin" else []


if __name__ == "__main__":
    sys.meta_path.insert(0, _ObjectTwinAlone(sys.argv.pop(1)))
    runpy.run_module("objecttwin.steps", run_name="__main__")
