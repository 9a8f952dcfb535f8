"""Tripo's API, version 3."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from objecttwin.formats.fields import AXES
from objecttwin.generators import faults
from objecttwin.generators.faults import Busy, GenerationFailed, Lost, Refused, Unclear
from objecttwin.generators.services import Service
from objecttwin.generators.web import Client, MeshKeys, renamed, web_access

# An error's code counts whatever the HTTP status, which may be 200.
_FAULTS: dict[str, type[faults.ServiceFault]] = {
    "1002": Refused,  # the key
    "1004": Refused,  # a parameter
    "1007": Busy,  # requests too fast
    "2000": Busy,  # too many tasks at once
    "2001": Lost,  # no such task
    "2010": Refused,  # no credit
    "2015": Refused,  # a retired model
}
_CONTENT_POLICY = "2008"
# A task's codes are another list than a request's, and no whole one is published. So the model is
# blamed only for the content policy, and for a failure of which Tripo says nothing more.
_THE_MODELS = re.compile(rf"task banned|(code|task failed) {_CONTENT_POLICY}\b|task failed$")


class Tripo(Client):
    @staticmethod
    def blames_model(reason: str) -> bool:
        return bool(_THE_MODELS.match(reason))

    def prepare(self, image: bytes) -> str:
        files = {"file": ("input.png", image, "image/png")}
        return str(self._call("POST", "files", "file_token", files=files)["file_token"])

    def create(self, prepared: str, request: Mapping[str, Any]) -> str:
        body = {"input": prepared, "texture_seed": request["seed"], "pbr": request["texture"]}
        body |= renamed(
            request, model="model", seed="model_seed", texture="texture", face_count="face_limit"
        )
        return str(self._call("POST", "generation/image-to-model", "task_id", json=body)["task_id"])

    def poll(self, task_id: str) -> str | None:
        task = self._call("GET", f"tasks/{quote(task_id, safe='')}", "status")
        status, code = task["status"], task.get("error_code")
        details = (code, task.get("error_msg") or task.get("error_message"))
        told = " ".join(map(str, filter(None, (f"task {status}", *details))))
        if status in ("failed", "banned", "cancelled", "expired"):
            raise self.failure(told)
        if status != "success":
            return None
        if not (url := (task.get("output") or {}).get("model_url")):
            raise Unclear("the task succeeded, but names no model")
        return str(url)

    def _call(self, method: str, path: str, needed: str, **options: Any) -> dict[str, Any]:
        url = f"{self.base_url.removesuffix('/v3')}/v3/{path}"
        reply = self.send(method, url, self.secrets[0], **options)
        if code := reply.field("code"):
            told = f"code {code}: {reply.field('message')}"
            if str(code) == _CONTENT_POLICY:
                raise GenerationFailed(told)
            if suggestion := reply.field("suggestion"):
                told = f"{told.rstrip('.')}. {suggestion}"
            raise reply.fault(told, _FAULTS.get(str(code)))
        if reply.status >= 300 or not reply.field("data", needed):
            raise reply.fault()
        return dict(reply.field("data"))


SERVICE = Service(
    keys=MeshKeys,
    makes=("meshes",),
    request={"model": "v3.1-20260211", "seed": 1234, "texture": True, "face_count": None},
    access=web_access("https://openapi.tripo3d.ai", 5, max_requests=None),
    client=Tripo,
    secrets=("TRIPO_API_KEY",),
    is_paid=True,
    up=AXES["y"],
)
