"""A stand-in for an OpenAI-compatible image-edit endpoint. It never gives one image twice."""

import io
from base64 import b64encode

from PIL import Image
from support.loopback_server import Answer, LoopbackServer

KEY = "sk-only-for-these-tests-9876543210"


def error(status, code, message="no", kind="t"):
    body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    return Answer(status, body, (("x-request-id", "req_1"),))


class EditServer(LoopbackServer):
    def stage_of(self, request):
        if request.path == "/kept.png":
            return "download"
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return "reject"
        return "create" if request.path == "/v1/images/edits" else "unknown"

    def reject(self, request):
        return error(401, "invalid_api_key", f"cannot accept {request.headers['Authorization']}")

    def create(self, request):
        self.charge(request.form()["image"])
        return Answer(
            200, {"created": 0, "data": [{"b64_json": b64encode(self._image()).decode()}]}
        )

    def download(self, _request):
        return Answer(200, self._image())

    def _image(self):
        """An opaque grey square of 160 px, with a block of 80 by 40 on it."""
        image = Image.new("RGB", (160, 160), (230, 230, 230))
        image.paste((self.charged.total(), 60, 90), (40, 60, 120, 100))
        image.save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()
