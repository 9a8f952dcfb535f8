"""The open servers of Hunyuan3D-2 and 2.1.

Only `/generate` is used. After `/send`, a job that has crashed reads as "processing" for ever, and
an untextured one of 2.1 as "texturing", so that route cannot tell a failure from a slow job.
"""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from objecttwin.formats.fields import AXES, Positive
from objecttwin.generators.faults import GenerationFailed
from objecttwin.generators.services import Service
from objecttwin.generators.web import Client, MeshKeys, renamed, web_access

_AS_WE_NAME_THEM = ("seed", "texture", "face_count", "octree_resolution", "guidance_scale")


class HunyuanKeys(MeshKeys):
    octree_resolution: int | None = Field(default=None, ge=1)
    """For `hunyuan`. By default, the server's."""
    steps: int | None = Field(default=None, ge=1)
    """For `hunyuan`: inference steps. By default, the server's."""
    guidance_scale: Positive | None = None
    """For `hunyuan`. By default, the server's."""


class Hunyuan(Client):
    hides_outages = True

    def create(self, prepared: bytes, request: Mapping[str, Any]) -> bytes:
        body = {"image": b64encode(prepared).decode()} | renamed(
            request, steps="num_inference_steps", **{name: name for name in _AS_WE_NAME_THEM}
        )
        url = f"{self.base_url}/generate"
        reply = self.send("POST", url, wait_s=self.access["time_limit_s"], json=body)
        # A wrong address gives 404 too, but not this body. Its text always blames the network.
        if reply.status == 404 and reply.field("error_code") == 1:
            raise GenerationFailed("the server made no mesh of this image")
        if reply.status != 200:
            raise reply.fault()
        return reply.content


SERVICE = Service(
    keys=HunyuanKeys,
    makes=("meshes",),
    request={"model": None, "seed": 1234, "texture": False, "face_count": None}
    | dict.fromkeys(("octree_resolution", "steps", "guidance_scale")),
    access=web_access("http://127.0.0.1:8081", 1),
    client=Hunyuan,
    up=AXES["y"],
    hides_model=True,
)
