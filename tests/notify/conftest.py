import pytest

from scalewatch.notify import faults
from support.story import Story


@pytest.fixture
def story(home):
    return Story(home)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between tries are noted, not waited for."""
    asked = []
    monkeypatch.setattr(faults, "sleep", asked.append)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return asked
