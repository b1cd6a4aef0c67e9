import pytest
from hypothesis import settings


@pytest.fixture(autouse=True)
def profile():
    """Load a small, seeded profile. Call this to load it again with other settings."""

    def load(**options):
        quick = {"max_examples": 20, "derandomize": True, "database": None}
        settings.register_profile("under test", before, **quick | options)
        settings.load_profile("under test")

    before = settings()
    load()
    yield load
    settings.register_profile("restored", before)
    settings.load_profile("restored")
