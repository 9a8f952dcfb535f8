"""Completion by an endpoint that is compatible with OpenAI's `/images/edits`."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from objecttwin.generators import faults
from objecttwin.generators.faults import GenerationFailed, Refused
from objecttwin.generators.web import Client, renamed

_CONTENT_CODES = (
    "moderation_blocked",
    "content_policy_violation",
    "image_content_policy_violation",
)


class ImageEdit(Client):
    def __init__(self, access: Mapping[str, Any]) -> None:
        super().__init__(access)
        self._key = faults.read_key(faults.OPENAI_KEY)

    def create(self, prepared: bytes, request: Mapping[str, Any]) -> str | bytes:
        form = renamed(request, model="model", prompt="prompt", size="size", quality="quality")
        if request["transparent"]:
            form |= {"background": "transparent", "output_format": "png"}
        reply = self.send(
            "POST",
            f"{self.base_url}/images/edits",
            self._key,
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
        if code == "insufficient_quota":  # comes with 429, but waiting does not help
            raise Refused(f"{code}: {message}")
        raise reply.fault(message)

    def poll(self, task_id: str) -> str:
        return task_id
