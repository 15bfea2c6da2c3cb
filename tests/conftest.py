import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from drlrun.tape import use_threads

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

if sys.platform == "linux":  # pytest-xdist runs a thread, which would have every sweep spawn its workers
    os.environ.setdefault("DRLRUN_START_METHOD", "fork")


@pytest.fixture(params=["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def start_method(request, monkeypatch):
    monkeypatch.setenv("DRLRUN_START_METHOD", request.param)
    return request.param


@pytest.fixture
def spawning(monkeypatch):
    monkeypatch.setenv("DRLRUN_START_METHOD", "spawn")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    use_threads(1)
