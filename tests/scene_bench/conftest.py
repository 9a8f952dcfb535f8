import pytest
from support.box_scenes import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # a job sets it, here in the tests' process
    return Bench(tmp_path)
