import pytest
from hypothesis import HealthCheck, settings

from drlrun.tape import use_threads

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    use_threads(1)
