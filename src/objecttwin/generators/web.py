"""What the clients of web services share."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import httpx

from objecttwin.base.limits import MAX_DOWNLOAD_BYTES
from objecttwin.generators.faults import Busy, Lost, Refused, ServiceFault, Unclear, Unreachable
from objecttwin.generators.services import is_loopback

_CONNECT_S, _ANSWER_S = 30, 120


class Reply(NamedTuple):
    status: int
    content: bytes
    retry_after_s: float

    def field(self, *path: str | int) -> Any:
        """From a JSON body; None if it is not there."""
        try:
            value = json.loads(self.content)
            for step in path:
                value = value[step]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        return value

    def fault(self, detail: object = None) -> ServiceFault:
        """Going by the status alone."""
        message = f"HTTP {self.status}: {detail or self.content.decode(errors='replace')}"
        is_refusal = 300 <= self.status < 500 and self.status not in (303, 408, 499)
        kind = Busy if self.status == 429 else Refused if is_refusal else Unclear
        return kind(message, self.retry_after_s)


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

    def __init__(self, access: Mapping[str, Any]) -> None:
        self.access = access
        self.base_url: str = access["base_url"]

    def objection(self, image: bytes) -> str | None:
        """Why the service would not take this image, and the fix."""
        return None

    def prepare(self, image: bytes) -> Any:
        return image

    def create(self, prepared: Any, request: Mapping[str, Any]) -> str | bytes:
        """A task's id, or the result itself."""
        raise NotImplementedError

    def poll(self, task_id: str) -> str | None:
        """The result's address, or None while the task runs."""
        raise Lost("this service has no tasks to follow")

    def download(self, url: str) -> bytes:
        if not url.startswith(("https://", self.base_url.partition("//")[0] + "//")):
            raise Lost("the result's address is not https")
        reply = self.send("GET", url, follow_redirects=True)
        if reply.status != 200:  # an address that has lapsed is renewed by the next poll
            raise Unclear(f"the download gave HTTP {reply.status}", reply.retry_after_s)
        return reply.content

    @cached_property
    def _http(self) -> httpx.Client:
        # It holds no key: each request that needs one brings it. No connection is kept, since a
        # request sent on one that the server has closed would have an unknown outcome.
        return httpx.Client(
            trust_env=not is_loopback(httpx.URL(self.base_url).host),
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def send(
        self, method: str, url: str, key: str = "", wait_s: float = _ANSWER_S, **options: Any
    ) -> Reply:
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
        return Reply(got.status_code, bytes(content), _seconds(got.headers.get("Retry-After", "")))


def renamed(request: Mapping[str, Any], **wire_names: str) -> dict[str, Any]:
    """Those of the named settings that the request has, as the service calls them."""
    return {wire: request[ours] for ours, wire in wire_names.items() if ours in request}
