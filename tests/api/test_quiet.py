"""Compiling leaves alone the warnings of other threads, and the program's settings for the collector."""

import gc
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from jitmlir.support.quiet import quietly, without_collections


def warn(text):
    warnings.warn(text, stacklevel=1)


def test_only_this_threads_warnings_are_ignored():
    with warnings.catch_warnings(record=True, action="always") as given, ThreadPoolExecutor() as other:
        before = list(warnings.filters)
        with quietly():
            with quietly():
                warn("")
            warn("ours")
            other.submit(warn, "theirs").result()
        assert warnings.filters == before
    assert [str(warning.message) for warning in given] == ["theirs"]


def test_another_threads_warning_still_raises():
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor() as other, quietly():
        assert isinstance(other.submit(warn, "theirs").exception(), UserWarning)


@pytest.mark.parametrize("copy", [list, lambda filters: pickle.loads(pickle.dumps(filters))])
def test_filters_that_were_copied_meanwhile_ignore_nothing(copy):
    with warnings.catch_warnings(record=True, action="always") as given:
        with quietly():
            copied = copy(warnings.filters)
        warnings.filters[:] = copied
        warn("later")
    assert len(given) == 1


@pytest.fixture
def thresholds():
    before = gc.get_threshold()
    yield before
    gc.set_threshold(*before)
    gc.enable()


def test_collector_rests_and_is_put_back(thresholds):
    with without_collections():
        before = gc.get_stats()
        with without_collections():
            assert gc.isenabled()
        kept = [[] for _ in range(50_000)]
        assert kept and gc.get_stats() == before
    assert gc.get_threshold() == thresholds


def test_collector_that_was_disabled_meanwhile_stays_so(thresholds):
    with without_collections():
        gc.disable()
    assert not gc.isenabled()


@pytest.mark.parametrize("chosen", [0, 123])
def test_threshold_that_was_set_meanwhile_stays(thresholds, chosen):
    with without_collections():
        gc.set_threshold(chosen)
    assert gc.get_threshold()[0] == chosen
