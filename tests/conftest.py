"""What holds for every test: an empty disk cache, no hidden compiler errors, repeatable Hypothesis runs."""

import logging

import pytest
from hypothesis import HealthCheck, settings

from jitmlir.dispatch import policy
from jitmlir.driver import compilation

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
# Unseeded, so that each `pytest --hypothesis-profile long` explores something new.
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=2000, derandomize=False, print_blob=True
)
settings.load_profile("quick")

compilation.VERIFY_PASSES = True


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test starts with an empty disk cache, which is not the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("JITMLIR_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def ample_allowance(monkeypatch):
    """Tests make few and small calls, which would earn nothing. Those of the payback policy undo this."""
    monkeypatch.setattr(policy, "ALLOWANCE", 1e15)
    monkeypatch.setattr(policy, "ALLOWANCE_LEFT", 1e15)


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
