import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps convex pieces out of the user's cache, and the user's out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OBJECTTWIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
