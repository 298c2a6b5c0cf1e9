"""What holds for every test: an empty disk cache, no hidden compiler errors, repeatable Hypothesis runs."""

import logging
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from jitmlir import driver

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# Unseeded, so that each `pytest --hypothesis-profile long` explores something new.
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=2000, derandomize=False, print_blob=True
)
settings.load_profile("quick")

driver.VERIFY_PASSES = True


def pytest_configure(config):
    """Keep machine code from an earlier compiler out of the tests, and the tests' out of the user's cache."""
    cache = tempfile.TemporaryDirectory(prefix="jitmlir-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["JITMLIR_CACHE_DIR"] = cache.name


@pytest.fixture(autouse=True)
def compiler_errors():
    """Fail on an internal error, which the fallback would hide by giving the right answer.

    A test that provokes one on purpose asks for this list of log records, checks it and clears it.
    """
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logger = logging.getLogger("jitmlir")
    logger.addHandler(handler)
    yield records
    logger.removeHandler(handler)
    if records:
        pytest.fail("internal compiler error:\n" + "\n".join(map(handler.format, records)), pytrace=False)
