"""Completion by an endpoint that is compatible with OpenAI's `/images/edits`."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from objecttwin.generators.faults import GenerationFailed, Refused
from objecttwin.generators.services import Service
from objecttwin.generators.web import Client, WebKeys, renamed, web_access

_PROMPT = (
    "Show this object whole. Fill in the parts that are hidden or cut off, and keep the viewpoint, "
    "proportions, colours and every visible part as they are. Show nothing else, and no shadow, "
    "on a plain background."
)
_CONTENT_CODES = (
    "moderation_blocked",
    "content_policy_violation",
    "image_content_policy_violation",
)

# In an error's type or code. These come with 429, but waiting does not help.
_NO_CREDIT = ("insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_")


class ImageEditKeys(WebKeys):
    size: str | None = None
    """The size that `openai` is asked for. By default `1024x1024`."""
    quality: str | None = None
    """The quality that `openai` is asked for. By default, the endpoint's."""
    transparent: bool | None = None
    """Ask `openai` for a transparent background. True by default; not every model has one."""


def _check(keys: ImageEditKeys) -> None:
    if not keys.model:
        raise ValueError("name the `model`")


class ImageEdit(Client):
    def create(self, prepared: bytes, request: Mapping[str, Any]) -> str | bytes:
        form = renamed(request, model="model", prompt="prompt", size="size", quality="quality")
        if request["transparent"]:
            form |= {"background": "transparent", "output_format": "png"}
        reply = self.send(
            "POST",
            f"{self.base_url}/images/edits",
            self.secrets[0],
            self.access["time_limit_s"],
            data=form,
            files={"image": ("input.png", prepared, "image/png")},
        )
        if encoded := reply.field("data", 0, "b64_json"):
            return b64decode(encoded)
        if url := reply.field("data", 0, "url"):
            return str(url)  # kept as a task's id is, so that the download can be repeated
        code, message = reply.field("error", "code"), reply.field("error", "message")
        if code in _CONTENT_CODES:
            raise GenerationFailed(f"{code}: {message}")
        names = f"{reply.field('error', 'type')} {code}"
        kind = Refused if any(sign in names for sign in _NO_CREDIT) else None
        raise reply.fault(f"{code}: {message}" if code else message, kind)

    def poll(self, task_id: str) -> str:
        return task_id


SERVICE = Service(
    keys=ImageEditKeys,
    makes=("images",),
    request={"model": None, "prompt": _PROMPT, "size": "1024x1024", "quality": None}
    | {"transparent": True},
    access=web_access("https://api.openai.com/v1", 2, max_requests=None),
    client=ImageEdit,
    secrets=("OPENAI_API_KEY",),
    is_paid=True,
    check=_check,
)
