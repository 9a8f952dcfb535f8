"""Tencent Cloud's Hunyuan 3D, through Tencent's SDK, which signs requests and repeats none."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from objecttwin.formats.fields import AXES
from objecttwin.generators import faults
from objecttwin.generators.faults import Busy, GenerationFailed, Lost, Refused, Unclear
from objecttwin.generators.services import Service
from objecttwin.generators.web import Client, MeshKeys, renamed, web_access

_REGION = "ap-guangzhou"
_SIDES_PX, _MAX_BYTES = (128, 5000), 6_000_000
# The start of a code, of those that all of Tencent Cloud shares.
_REFUSALS = (
    *("AuthFailure", "Unauthorized", "Invalid", "MissingParameter", "UnknownParameter"),
    *("Unsupported", "ResourceInsufficient", "ResourceUnavailable", "LimitExceeded"),
)
_NEVER_SENT = ("NewConnectionError", "NameResolutionError", "CERTIFICATE_VERIFY_FAILED")
# Anywhere in a failed job's code. `FailedOperation.InnerError` may mean a fault, a spent quota or
# a failed generation, so the user must say which.
_NOT_THE_MODELS_FAULT = (
    *("InternalError", "InnerError", "ServerError", "Service", "Timeout", "LimitExceeded"),
    *("Resource", "AuthFailure", "Unauthorized", "QueueFull"),
)


class CloudKeys(MeshKeys):
    region: str | None = None
    """For `hunyuan_cloud`. By default `ap-guangzhou`."""


class HunyuanCloud(Client):
    def __init__(self, access: Mapping[str, Any], *secrets: str) -> None:
        from tencentcloud.ai3d.v20250513.ai3d_client import Ai3dClient
        from tencentcloud.common.credential import Credential
        from tencentcloud.common.profile.client_profile import ClientProfile
        from tencentcloud.common.profile.http_profile import HttpProfile

        super().__init__(access)
        url = urlsplit(self.base_url)
        http = HttpProfile(protocol=url.scheme, endpoint=url.netloc, reqTimeout=120)
        profile = ClientProfile(httpProfile=http, language="en-US")
        self._new_sdk_client = lambda: Ai3dClient(Credential(*secrets), access["region"], profile)

    def objection(self, image: bytes) -> str | None:
        from objecttwin.generators.images import size_px

        size = size_px(image)
        if min(size) < _SIDES_PX[0]:
            return f"is under {_SIDES_PX[0]} px. Set `completion: {{min_side_px: {_SIDES_PX[0]}}}`"
        if max(size) > _SIDES_PX[1] or len(image) > _MAX_BYTES:
            return f"is over {_SIDES_PX[1]} px or 6 MB. Complete it at a smaller size"
        return None

    def create(self, prepared: bytes, request: Mapping[str, Any]) -> str:
        body = renamed(request, model="Model", face_count="FaceCount") | {
            "ImageBase64": b64encode(prepared).decode(),
            "GenerateType": "Normal" if request["texture"] else "Geometry",
        }
        if not (job := self._call("SubmitHunyuanTo3DProJob", body).get("JobId")):
            raise Unclear("the answer names no job")
        return str(job)

    def poll(self, task_id: str) -> str | None:
        job = self._call("QueryHunyuanTo3DProJob", {"JobId": task_id})
        if job.get("Status") == "FAIL":
            code = str(job.get("ErrorCode"))
            kind = Lost if any(sign in code for sign in _NOT_THE_MODELS_FAULT) else GenerationFailed
            raise kind(f"{code}: {job.get('ErrorMessage')}")
        if job.get("Status") != "DONE":
            return None
        for file in job.get("ResultFile3Ds") or ():
            if str(file.get("Type")).upper() == "GLB":
                return str(file["Url"])
        raise Unclear("the job is done, but names no GLB")

    def _call(self, action: str, body: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._new_sdk_client().call_json(action, dict(body))["Response"])
        except Exception as error:  # the SDK's own, or its parser's on a body that is cut short
            code = str(getattr(error, "code", type(error).__name__))
            told = f"{code}: {getattr(error, 'message', error)}"
        never_sent = any(sign in told for sign in _NEVER_SENT)
        if code == "ClientNetworkError" and never_sent:
            raise faults.Unreachable(told)
        if code.startswith("RequestLimitExceeded"):
            raise Busy(told)
        if "IllegalDetected" in code:  # content moderation
            raise GenerationFailed(told)
        raise Refused(told) if code.startswith(_REFUSALS) else Unclear(told)


SERVICE = Service(
    keys=CloudKeys,
    makes=("meshes",),
    request={"model": "3.0", "texture": True, "face_count": None},
    access=web_access("https://ai3d.tencentcloudapi.com", 3, max_requests=None, region=_REGION),
    client=HunyuanCloud,
    secrets=("TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"),
    extras=("tencentcloud.ai3d",),
    is_paid=True,
    up=AXES["y"],
)
