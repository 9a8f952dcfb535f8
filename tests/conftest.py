import gc
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Idle BLAS and OpenMP threads spin, on cores that the other workers need.
for library in ("OMP", "OPENBLAS"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection():
    """Tunes the process as a job's is."""
    from objecttwin.steps.running import tune_process

    tune_process()


def pytest_collection_finish():
    """What is loaded by now lives to the end."""
    gc.set_threshold(50_000)  # it lives longer than a job
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real captures are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", exc_type=ImportError)
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        # With no GPU, compositing through its emulation costs more than the pages do.
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu-compositing"])


@pytest.fixture
def tiny(tmp_path):
    from support.tiny_study import TinyStudy

    return TinyStudy(tmp_path / "study")


@pytest.fixture
def done(tiny):
    """The tiny study after a run, which the test's patches have no part in."""
    tiny.recalls = True
    tiny.run()
    del tiny.recalls
    return tiny


@pytest.fixture
def recalling(request):
    """Lets the test's studies copy what other tests have computed, unless it patches something."""
    from support.tiny_study import TinyStudy

    TinyStudy.recalls = "monkeypatch" not in request.fixturenames
    yield
    TinyStudy.recalls = False


@pytest.fixture
def no_colour_fit():
    """Spares `check` and `init` their slowest test, where it is not the subject."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("objecttwin.check.color.fit_registration", lambda _: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A script's background job ignores SIGINT, which some tests send."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
