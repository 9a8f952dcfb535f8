"""What web services share: their keys, and a client that imports httpx only when it sends."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from objecttwin.base.limits import MAX_DOWNLOAD_BYTES
from objecttwin.formats.fields import Positive
from objecttwin.generators.faults import (
    Busy,
    GenerationFailed,
    Lost,
    Refused,
    ServiceFault,
    Unclear,
    Unreachable,
)
from objecttwin.generators.services import Calling, is_loopback

if TYPE_CHECKING:
    import httpx

_CONNECT_S, _ANSWER_S = 30, 120
# Any other status from 300 to 499 is a refusal, and the rest leave the outcome unknown.
_BY_STATUS: dict[int, type[ServiceFault]] = {429: Busy, 503: Unreachable}
_BY_STATUS |= dict.fromkeys((303, 408, 425, 499), Unclear)


class WebKeys(Calling):
    base_url: str | None = None
    """Where a web service is, if not at its usual address."""
    max_requests: int | None = Field(default=None, ge=0)
    """The most paid requests that one run may make for this entry."""
    concurrency: int | None = Field(default=None, ge=1, le=64)
    """The most tasks that a web service has at once."""
    poll_s: Positive | None = Field(default=None, le=120)
    """The wait between two looks at a task, and before the first retry. By default 5."""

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


class MeshKeys(WebKeys):
    texture: bool | None = None
    """Ask a web service for a texture. True by default, except for `hunyuan`."""
    face_count: int | None = Field(default=None, ge=1)
    """The most faces to ask a web service for."""


def web_access(base_url: str, concurrency: int, **more: Any) -> dict[str, Any]:
    """Gives the defaults of a web service's `access`."""
    waits = {"time_limit_s": 1800, "poll_s": 5}
    return {"base_url": base_url, "concurrency": concurrency, **waits, **more}


class Reply(NamedTuple):
    status: int
    content: bytes
    headers: Mapping[str, str]

    def field(self, *path: str | int) -> Any:
        """Reads a value from a JSON body. Gives None if it is not there."""
        try:
            value = json.loads(self.content)
            for step in path:
                value = value[step]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        return value

    def fault(self, detail: object = None, kind: type[ServiceFault] | None = None) -> ServiceFault:
        """Gives a fault of this kind, or else of the one that the status implies."""
        implied = _BY_STATUS.get(self.status, Refused if 300 <= self.status < 500 else Unclear)
        ids = self.field("request_id"), *map(self.headers.get, ("X-Request-ID", "X-Tripo-Trace-ID"))
        return (kind or implied)(
            f"HTTP {self.status}: {detail or self.content.decode(errors='replace')}",
            _seconds(self.headers.get("Retry-After", "")),
            next(filter(None, ids), None),
        )


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return float(int(retry_after))
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


class Client:
    """One service. `create` is the only call that can cost money."""

    # Its failures look the same whether the image or the server is at fault.
    hides_outages: ClassVar[bool] = False

    def __init__(self, access: Mapping[str, Any], *secrets: str) -> None:
        self.access, self.secrets = access, secrets
        self.base_url: str = access["base_url"]

    @staticmethod
    def blames_model(reason: str) -> bool:
        """Whether a failure with this reason is the model's. Stored reasons are judged anew by it.

        A service whose tasks can fail for reasons of its own lists those that are not.
        """
        return True

    def failure(self, reason: str) -> ServiceFault:
        """Gives the fault of a task that has ended with no result."""
        failed = GenerationFailed(reason)
        is_models = self.blames_model(str(failed))  # judged as it will be stored
        return failed if is_models else Lost(f"the service itself failed: {reason}")

    def objection(self, image: bytes) -> str | None:
        """Says why the service would not take this image, and the fix."""
        return None

    def prepare(self, image: bytes) -> Any:
        return image

    def create(self, prepared: Any, request: Mapping[str, Any]) -> str | bytes:
        """Sends the request. Gives a task's id, or the result itself."""
        raise NotImplementedError

    def poll(self, task_id: str) -> str | None:
        """Gives the result's address, or None while the task runs."""
        raise Lost("this service has no tasks to follow")

    def download(self, url: str) -> bytes:
        if not url.startswith(("https://", self.base_url.partition("//")[0] + "//")):
            raise Lost("the result's address is not https")
        reply = self.send("GET", url, follow_redirects=True)
        if reply.status != 200:  # an address that has lapsed is renewed by the next poll
            raise reply.fault("the download failed", Unclear)
        return reply.content

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        # It holds no key: each request that needs one brings it. No connection is kept, since a
        # request sent on one that the server has closed would have an unknown outcome.
        return httpx.Client(
            trust_env=not is_loopback(httpx.URL(self.base_url).host),
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def send(
        self, method: str, url: str, key: str = "", wait_s: float = _ANSWER_S, **options: Any
    ) -> Reply:
        import httpx

        headers = {"Accept-Encoding": "identity"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        timeout = httpx.Timeout(wait_s, connect=_CONNECT_S)
        content = bytearray()
        try:
            with self._http.stream(method, url, headers=headers, timeout=timeout, **options) as got:
                for chunk in got.iter_bytes():
                    content += chunk
                    if len(content) > MAX_DOWNLOAD_BYTES:
                        raise Lost(f"the answer is over {MAX_DOWNLOAD_BYTES:,} bytes")
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Unreachable(f"cannot connect to {httpx.URL(url).host}: {error}") from None
        except httpx.TimeoutException:
            raise Unclear(f"no answer within {wait_s:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unclear(f"the answer broke off: {error}") from None
        return Reply(got.status_code, bytes(content), got.headers)


def renamed(request: Mapping[str, Any], **wire_names: str) -> dict[str, Any]:
    """Gives those of the named settings that the request has, as the service calls them."""
    return {wire: request[ours] for ours, wire in wire_names.items() if ours in request}
