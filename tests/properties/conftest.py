import pytest


@pytest.fixture(scope="session")
def bench():
    # Not at the top: pytest can load this file before the device is chosen, and Bench imports CuPy.
    from support.generated.bench import Bench

    return Bench()
