"""What a user can ask of an export. It imports nothing heavy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names

SUFFIXES = {"glb": ".glb", "mjcf": ".xml", "usd": ".usdc", "urdf": ".json"}  # of a scene's file
# The packages of the extra that is named for each format.
_EXTRAS = {"mjcf": ("mujoco", "vhacdx"), "usd": ("pxr", "vhacdx"), "urdf": ("vhacdx",)}


@dataclass(frozen=True)
class Options:
    format: str = "glb"
    with_scan: bool = False
    settle: bool = False
    densities_kg_m3: Mapping[str | None, float] = field(default_factory=dict)  # None: the others
    limit_s: float = 60

    @property
    def has_bodies(self) -> bool:
        return self.format != "glb" or self.settle

    def require_installed(self) -> None:
        asked = {f"--format {self.format}": self.format, "--settle": "mjcf" if self.settle else ""}
        lacking = {
            flag: extra
            for flag, extra in asked.items()
            if not all(map(find_spec, _EXTRAS.get(extra, ())))
        }
        if lacking:
            extras = ",".join(dict.fromkeys(lacking.values()))
            raise InputError(
                f'{" ".join(lacking)} needs an extra. In a checkout, run: pip install ".[{extras}]"'
            )

    def densities_for(self, labels: Collection[str]) -> dict[str | None, float]:
        """Gives the densities by the labels' own spellings, and refuses a label that is unknown."""
        known = Names(sorted(labels))
        return {
            typed and known.require(typed, "--density: no instance has the label"): density
            for typed, density in self.densities_kg_m3.items()
        }
