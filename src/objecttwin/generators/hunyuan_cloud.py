"""Tencent Cloud's Hunyuan 3D, through Tencent's SDK, which signs requests and repeats none."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from objecttwin.formats.fields import AXES
from objecttwin.generators.faults import Busy, GenerationFailed, Refused, Unclear, Unreachable
from objecttwin.generators.services import Service
from objecttwin.generators.web import Client, MeshKeys, renamed, web_access

_INTERNATIONAL_HOST = "hunyuan.intl.tencentcloudapi.com"
# The same calls are signed for another product, version and usual region on each site.
_MAINLAND = ("ai3d", "2025-05-13", "ap-guangzhou")
_INTERNATIONAL = ("hunyuan", "2023-09-01", "ap-singapore")
_SIDES_PX, _MAX_BYTES = (128, 5000), 6_000_000
# The start of a code. The 3D API lists none: these are all of Tencent Cloud's, and its sisters'.
_REFUSALS = (
    *("AuthFailure", "Unauthorized", "Invalid", "MissingParameter", "UnknownParameter"),
    *("Unsupported", "ResourceInsufficient", "ResourceUnavailable", "LimitExceeded"),
    *("OperationDenied", "ResourcesSoldOut", "RequestSizeLimitExceeded", "NoSuch", "ActionOffline"),
    *("FailedOperation.ResourcePackExhausted", "FailedOperation.FreeResourcePackExhausted"),
    *("FailedOperation.ServiceNotActivated", "FailedOperation.ServiceStop"),
)
_NEVER_SENT = ("NewConnectionError", "NameResolutionError", "CERTIFICATE_VERIFY_FAILED")


class CloudKeys(MeshKeys):
    region: str | None = None
    """For `hunyuan_cloud`. By default `ap-guangzhou`, or `ap-singapore` if international."""


class HunyuanCloud(Client):
    def __init__(self, access: Mapping[str, Any], *secrets: str) -> None:
        from tencentcloud.common.common_client import CommonClient
        from tencentcloud.common.credential import Credential
        from tencentcloud.common.profile.client_profile import ClientProfile
        from tencentcloud.common.profile.http_profile import HttpProfile

        super().__init__(access)
        url = urlsplit(self.base_url)
        http = HttpProfile(protocol=url.scheme, endpoint=url.netloc, reqTimeout=120)
        profile = ClientProfile(httpProfile=http, language="en-US")
        name, version, region = _INTERNATIONAL if url.hostname == _INTERNATIONAL_HOST else _MAINLAND
        self._new_sdk_client = lambda: CommonClient(
            name, version, Credential(*secrets), access.get("region", region), profile
        )

    @staticmethod
    def blames_model(reason: str) -> bool:
        # Content moderation. No code is known to mean that the model made nothing of an image.
        return "IllegalDetected" in reason.partition(":")[0]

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
            raise self.failure(f"{job.get('ErrorCode')}: {job.get('ErrorMessage')}")
        if job.get("Status") != "DONE":
            return None
        # With no GLB, another file is still what was paid for, and its address lapses.
        urls = {str(one.get("Type")).upper(): one["Url"] for one in job.get("ResultFile3Ds") or ()}
        if not (url := urls.get("GLB") or urls.get("OBJ") or urls.get("FBX")):
            raise Unclear("the job is done, but names no mesh")
        return str(url)

    def _call(self, action: str, body: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._new_sdk_client().call_json(action, dict(body))["Response"])
        except Exception as error:  # the SDK's own, or its parser's on a body that is cut short
            code = str(getattr(error, "code", type(error).__name__))
            told = f"{code}: {getattr(error, 'message', error)}"
            request_id = getattr(error, "requestId", None)
        if self.blames_model(told):
            raise GenerationFailed(told)
        never_sent = code == "ClientNetworkError" and any(sign in told for sign in _NEVER_SENT)
        if never_sent or code == "ServiceUnavailable":
            raise Unreachable(told, request_id=request_id)
        if code.startswith("RequestLimitExceeded"):
            raise Busy(told, request_id=request_id)
        raise (Refused if code.startswith(_REFUSALS) else Unclear)(told, request_id=request_id)


SERVICE = Service(
    keys=CloudKeys,
    makes=("meshes",),
    request={"model": "3.0", "texture": True, "face_count": None},
    access=web_access("https://ai3d.tencentcloudapi.com", 3, max_requests=None, region=None),
    client=HunyuanCloud,
    secrets=("TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"),
    extras=("tencentcloud.ai3d",),
    is_paid=True,
    up=AXES["y"],
)
