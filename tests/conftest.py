import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

_SHARED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
_SHARED["phases"] = [Phase.explicit, Phase.generate]  # examples are seeds, which do not shrink
settings.register_profile("quick", max_examples=6, derandomize=True, **_SHARED)
# For a longer search: pytest --hypothesis-profile thorough
settings.register_profile("thorough", max_examples=60, **_SHARED)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(2024)
