import numpy as np
import pytest
from support.nvdiffrast_double import OpenGlDouble

from objecttwin.base.errors import InputError
from objecttwin.geometry.mesh import Mesh
from objecttwin.render import open_renderer


@pytest.fixture
def double(monkeypatch):
    return OpenGlDouble(monkeypatch)


@pytest.fixture
def cuda():
    try:
        open_renderer(Mesh(np.eye(3), [[0, 1, 2]]), "nvdiffrast")
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["double", "cuda"])
def rasterizer(request):
    """Runs a test against the double, and against nvdiffrast itself where there is a GPU."""
    return request.getfixturevalue(request.param)
