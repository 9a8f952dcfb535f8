"""A stand-in that follows the contract of the open Hunyuan3D servers."""

from base64 import b64decode

from support.loopback_server import MESH, Answer, LoopbackServer

FAILURE = Answer(404, {"text": "a message that blames the network", "error_code": 1})


class BlockingServer(LoopbackServer):
    def stage_of(self, request):
        return "create" if (request.method, request.path) == ("POST", "/generate") else "unknown"

    def create(self, request):
        self.charge(b64decode(request.json()["image"], validate=True))
        return Answer(200, MESH)
