import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from irkit.core.interrupts import keep_interrupts

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["IRKIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """The tests may be a background job, which ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    keep_interrupts()
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def shared():
    """Public test programs, which live beside the checkout and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def tool():
    """Finds an outside program. CI must have them all."""

    def find(name):
        if path := shutil.which(name):
            return path
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return find


@pytest.fixture
def traces(monkeypatch):
    """A list that grows each time that `irkit.jit` traces a function."""
    from irkit.frontend import jit

    found, stage = [], jit.stage
    monkeypatch.setattr(jit, "stage", lambda *args, **options: found.append(args) or stage(*args, **options))
    return found
