"""A stand-in that follows the contract of Tencent Cloud's ai3d API. Every answer is HTTP 200."""

import io
from base64 import b64decode

from PIL import Image
from support.loopback_server import MESH, Answer, LoopbackServer

SECRET_ID, SECRET_KEY = "id-only-for-these-tests", "secret-only-for-these-tests"
_STAGES = {"SubmitHunyuanTo3DProJob": "create", "QueryHunyuanTo3DProJob": "poll"}


def response(**fields):
    return Answer(200, {"Response": {"RequestId": "r", **fields}})


def error(code, message="no"):
    return response(Error={"Code": code, "Message": message})


class SignedServer(LoopbackServer):
    def stage_of(self, request):
        if request.method == "GET":
            return "download"
        if f"Credential={SECRET_ID}/" not in request.headers["Authorization"]:
            return "reject"
        return _STAGES.get(request.headers["X-TC-Action"], "unknown")

    def reject(self, request):
        return error("AuthFailure.SecretIdNotFound", request.headers["Authorization"])

    def create(self, request):
        image = b64decode(request.json()["ImageBase64"])
        if min(Image.open(io.BytesIO(image)).size) < 128:
            return error("InvalidParameterValue")
        self.charge(image)
        return response(JobId=str(self.charged.total()))

    def poll(self, _request):
        files = [{"Type": kind, "Url": f"{self.url}/{kind}"} for kind in ("OBJ", "GLB")]
        return response(Status="DONE", ErrorCode="", ResultFile3Ds=files)

    def download(self, request):
        return Answer(200, MESH if request.path == "/GLB" else b"PK an archive")
