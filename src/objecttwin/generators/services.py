"""The table of services that a study can call, and the keys that all of them share."""

import ipaddress
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from objecttwin.base.needs import Needs
from objecttwin.base.plugins import Table
from objecttwin.formats.fields import Positive, Section, Vector, joined

if TYPE_CHECKING:
    from objecttwin.generators.web import Client

SERVICES: "Table[Service]" = Table(
    "SERVICE",
    "objecttwin.generators.tripo",
    "objecttwin.generators.hunyuan",
    "objecttwin.generators.hunyuan_cloud",
    "objecttwin.generators.openai",
    "objecttwin.generators.command",
)
Product = Literal["meshes", "images"]
# A web service's job only copies from the ledger.
_COPYING = Needs(mem_mb=1000, minutes=5, batch=8)


@dataclass(frozen=True)
class Service:
    """What makes meshes or images from crops. Its module's name is the study's `service`."""

    keys: type["Calling"]  # each is None unless the study gives it
    makes: tuple[Product, ...]
    # What decides the result, with defaults. These are in the key of every purchase: a changed
    # default would buy everything again, and a new setting must default to None.
    request: Mapping[str, Any]
    access: Mapping[str, Any]  # what decides only how the result is got
    client: "type[Client] | None" = None  # None for the user's own program
    secrets: tuple[str, ...] = ()  # the environment variables that its client is given
    extras: tuple[str, ...] = ()  # the optional libraries that its client imports
    is_paid: bool = False
    up: Vector | None = None
    needs: Needs = _COPYING
    check: Callable[[Any], None] = lambda keys: None  # raises a `ValueError` for unfit keys
    hides_model: bool = False  # its address then stands for a `model` that is not given


class Calling(Section):
    """Keys that services share. docs/generators.md has each one's defaults."""

    service: str | None = None
    model: str | None = None
    """The model's version, which is recorded. For `hunyuan` and `command`, your name for it."""
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    """The seed of `tripo`, `hunyuan` or a command's `{seed}`. By default 1234."""
    prompt: str | None = None
    """What `openai` is told, or a command's `{prompt}`. It may hold `{label}`."""
    time_limit_s: Positive | None = Field(default=None, le=1e6)
    """How long one instance may take before the job stops. By default 1800."""

    @property
    def declared(self) -> Service | None:
        return SERVICES.get(str(self.service))

    @property
    def is_web(self) -> bool:
        return bool(self.declared and self.declared.client)

    @property
    def is_paid(self) -> bool:
        return bool(self.declared and self.declared.is_paid)

    @property
    def needs(self) -> Needs:
        """What the job that makes one scene's results asks of a machine."""
        if not self.declared:
            return _COPYING
        return replace(self.declared.needs, gpu=self.access.get("gpu", self.declared.needs.gpu))

    @property
    def request(self) -> dict[str, Any]:
        """All that decides the result, beside the image."""
        service = SERVICES[str(self.service)]
        request = self._filled(service.request)
        if service.hides_model:
            request.setdefault("model", self.access["base_url"])
        return {"service": self.service, **request}

    @property
    def access(self) -> dict[str, Any]:
        return self._filled(SERVICES[str(self.service)].access)

    def _filled(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        given = self.model_dump(mode="json", include=set(defaults), exclude_none=True)
        return {key: value for key, value in defaults.items() if value is not None} | given

    def check_service_keys(self) -> None:
        """Refuses other services' keys, and what this one finds unfit among its own."""
        service = self.declared
        others = {key for one in SERVICES.values() for key in (*one.request, *one.access)}
        others -= {*service.request, *service.access} if service else set()
        if extra := sorted(key for key in others if getattr(self, key, None) is not None):
            who = f"`{self.service}` does not take" if service else "only a `service` takes"
            raise ValueError(f"{who} {', '.join(extra)}")
        if self.is_paid:
            parts = urlsplit(self.access["base_url"])
            if parts.scheme == "http" and not is_loopback(str(parts.hostname)):
                raise ValueError("base_url: a key travels only by https, or within this machine")
        if service:
            service.check(self)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def makers_of(product: Product) -> list[str]:
    return [name for name, service in SERVICES.items() if product in service.makes]


def keys_for(product: Product) -> type[Calling]:
    """Builds the section that has the keys of every service that makes this."""
    return joined([SERVICES[name].keys for name in makers_of(product)])
