"""The services that a study can call, and the keys that say how."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from objecttwin.formats.fields import Positive, Section, StudyPath, Vector

_Y_UP = (0.0, 1.0, 0.0)
_PROMPT = (
    "Show this object whole. Fill in the parts that are hidden or cut off, and keep the viewpoint, "
    "proportions, colours and every visible part as they are. Show nothing else, and no shadow, "
    "on a plain background."
)


class Service(NamedTuple):
    # What decides the result, with defaults. These are in the key of every purchase: a changed
    # default would buy everything again, and a new setting must default to None.
    request: Mapping[str, Any]
    # What decides only how it is got.
    access: Mapping[str, Any]
    is_paid: bool = False
    up: Vector | None = None


def _web(base_url: str, concurrency: int, **more: Any) -> dict[str, Any]:
    waits = {"time_limit_s": 1800, "poll_s": 5}
    return {"base_url": base_url, "concurrency": concurrency, **waits, **more}


SERVICES = {
    "tripo": Service(
        {"model": "v3.1-20260211", "seed": 1234, "texture": True, "face_count": None},
        _web("https://openapi.tripo3d.ai", 5, max_requests=None),
        is_paid=True,
        up=_Y_UP,
    ),
    "hunyuan": Service(
        {"model": None, "seed": 1234, "texture": False, "face_count": None}
        | dict.fromkeys(("octree_resolution", "steps", "guidance_scale")),
        _web("http://127.0.0.1:8081", 1),
        up=_Y_UP,
    ),
    "hunyuan_cloud": Service(
        {"model": "3.0", "texture": True, "face_count": None},
        _web("https://ai3d.tencentcloudapi.com", 3, max_requests=None, region="ap-guangzhou"),
        is_paid=True,
        up=_Y_UP,
    ),
    "openai": Service(
        {"model": None, "prompt": _PROMPT, "size": "1024x1024", "quality": None}
        | {"transparent": True},
        _web("https://api.openai.com/v1", 2, max_requests=None),
        is_paid=True,
    ),
    "command": Service(
        {"command": None, "model": None, "prompt": None, "seed": 1234, "output": None}
        | {"missing_on_error": False},
        {"time_limit_s": 1800, "gpu": False, "depends_on": []},
    ),
}
_KEYS = {key for service in SERVICES.values() for key in (*service.request, *service.access)}
COMMAND_PLACEHOLDER = re.compile(r"\{(image|output|output_dir|manifest|label|prompt|seed)\}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Calling(Section):
    """Keys that generators and completion share. docs/generators.md has each one's defaults."""

    service: str | None = None
    model: str | None = None
    """The model's version, which is recorded. For `hunyuan` and `command`, your name for it."""
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    """The seed of `tripo`, `hunyuan` or a command's `{seed}`. By default 1234."""
    prompt: str | None = None
    """What `openai` is told, or a command's `{prompt}`. It may hold `{label}`."""
    base_url: str | None = None
    """Where a web service is, if not at its usual address."""
    max_requests: int | None = Field(default=None, ge=0)
    """The most paid requests that one run may make for this entry."""
    concurrency: int | None = Field(default=None, ge=1, le=64)
    """The most tasks that a web service has at once."""
    time_limit_s: Positive | None = Field(default=None, le=1e6)
    """How long one instance may take before the job stops. By default 1800."""
    poll_s: Positive | None = Field(default=None, le=120)
    """The wait between two looks at a task, and before the first retry. By default 5."""
    command: list[str] | None = Field(default=None, min_length=1)
    """A program and its arguments, with `{image}` and `{output}`, or with `{manifest}`."""
    output: str | None = None
    """What the program writes, from `{output_dir}`. By default `mesh.glb`, or `image.png`."""
    depends_on: list[StudyPath] | None = None
    """Files or folders, such as a checkpoint, whose change runs the program again."""
    gpu: bool | None = None
    """The program needs a GPU."""
    missing_on_error: bool | None = None
    """A non-zero exit makes the instance `missing`, rather than stop the job."""

    @property
    def is_web(self) -> bool:
        return self.service in SERVICES and self.service != "command"

    @property
    def is_paid(self) -> bool:
        return self.service in SERVICES and SERVICES[self.service].is_paid

    @property
    def request(self) -> dict[str, Any]:
        """All that decides the result, beside the image."""
        request = self._filled(SERVICES[str(self.service)].request)
        if self.service == "hunyuan":  # the server does not tell which model it has loaded
            request.setdefault("model", self.access["base_url"])
        return {"service": self.service, **request}

    @property
    def access(self) -> dict[str, Any]:
        return self._filled(SERVICES[str(self.service)].access)

    def _filled(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        given = self.model_dump(mode="json", include=set(defaults), exclude_none=True)
        return {key: value for key, value in defaults.items() if value is not None} | given

    @field_validator("command", "depends_on", mode="before")
    @classmethod
    def _list(cls, value: Any, info: Any) -> Any:
        if isinstance(value, str) and info.field_name == "command":
            raise ValueError("no shell reads it, so write a list: [python, run.py, '{image}', ...]")
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            raise ValueError("put quotes round an item with braces, like '{image}'")
        return [value] if isinstance(value, str) else value

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        # The message never repeats the address, which might hold a password.
        parts = urlsplit(url := url.strip().rstrip("/"))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as https://HOST or http://HOST:PORT")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("it is recorded, so it takes no password or query")
        return url

    def check_service_keys(self) -> None:
        service = SERVICES.get(str(self.service))
        taken = {*service.request, *service.access} if service else set()
        if extra := sorted(key for key in _KEYS - taken if getattr(self, key, None) is not None):
            who = f"`{self.service}` does not take" if service else "only a `service` takes"
            raise ValueError(f"{who} {', '.join(extra)}")
        if self.is_paid:
            parts = urlsplit(self.access["base_url"])
            if parts.scheme == "http" and not is_loopback(str(parts.hostname)):
                raise ValueError("base_url: a key travels only by https, or within this machine")
        if self.service == "command":
            self._check_command()

    def _check_command(self) -> None:
        used = set(COMMAND_PLACEHOLDER.findall(" ".join(self.command or ())))
        is_single = "image" in used and used & {"output", "output_dir"} and "manifest" not in used
        is_batch = "manifest" in used and not used & {"image", "output", "output_dir", "label"}
        if not (is_single or is_batch):
            raise ValueError("give a `command` with {image} and {output}, or with {manifest} alone")
        if "prompt" in used and not self.prompt:
            raise ValueError("the command has {prompt}, so give a `prompt`")
        if self.output is not None and {"", ".", ".."} & set(self.output.split("/")):
            raise ValueError("`output` is a file's path inside {output_dir}, like 0/mesh.obj")
