"""`jitmlir.benchmark` and `jitmlir bench`: what they check and report, never how fast anything is."""

import itertools
import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import jitmlir
from jitmlir import cli
from jitmlir.passes import OPTIONAL
from jitmlir.report import benchmark as benchmarking
from jitmlir.report import peers
from jitmlir.report.agreement import WrongResult
from jitmlir.report.copies import Copier

ROOT = Path(__file__).parents[2]
X = np.linspace(0, 1, 20_000)


def chain(x):
    return (x * 2 + 1) * (x - 3)


def quick(function, *args, **options):
    return jitmlir.benchmark(function, *args, budget=0, **options)


class TestBenchmark:
    def test_reports_every_figure(self):
        result = quick(chain, X)
        ours, numpy = result.jitmlir, result.numpy
        assert ours.spread[0] <= ours.speed_up == numpy.seconds / ours.seconds <= ours.spread[1]
        assert (ours.break_even is None) == (ours.speed_up <= 1)
        assert X.nbytes <= ours.peak_bytes < 2 * X.nbytes <= numpy.peak_bytes
        assert json.loads(json.dumps(result.as_dict()))["jitmlir"]["compile_seconds"] == ours.compile_seconds
        assert all(word in str(result) for word in ("chain", "spread", "break-even", "peak memory"))

    def test_keeps_a_decorated_function_and_its_options(self):
        f = jitmlir.compile(lambda x: np.exp(x) + 1, eager=[np.exp])
        (fallback,) = quick(f, X).fallbacks
        assert "eager=" in fallback.reason and f.cache_info() == (0, 0, 0)

    def test_every_call_gets_what_the_caller_passed(self):
        class Counter:
            count = 0

            @jitmlir.compile
            def step(self, x):
                assert x[0] == self.count == 0
                x += 1
                self.count += 1

        counter, x = Counter(), np.zeros(4)
        counter.itself = counter
        quick(counter.step, x)
        assert counter.count == 0 and not x.any()

    def test_copies_keep_strides_and_overlap_and_spare_what_is_only_read(self):
        base = np.arange(24.0).reshape(4, 6).T
        args = (base[::-2], base[1:], X)
        copier = Copier(args)
        used = copier.fresh()
        for old, new in zip(args, used, strict=True):
            assert (old.strides, old.tolist()) == (new.strides, new.tolist())
            assert not np.shares_memory(old, new)
        used[0][0] = -1
        first, second, third = copier.keeping_unchanged(used).fresh()
        assert np.shares_memory(first, second) and not np.shares_memory(first, base) and third is X

    @pytest.mark.parametrize("where", ["result", "argument"])
    def test_a_difference_raises(self, where):
        calls = itertools.count()

        def drifting(x):
            if where == "result":
                return x + next(calls)
            x += next(calls)

        with pytest.raises(WrongResult):
            quick(drifting, np.zeros(4))

    def test_times_each_optional_pass(self):
        result = quick(jitmlir.compile(chain, disable=["fuse"]), X[:8], passes=True)
        assert set(result.without) == set(OPTIONAL) - {"fuse"} and not result.failures
        assert "remove_dead_code" in str(result)

    def test_a_peer_counts_only_if_it_agrees(self, monkeypatch):
        decorators = {"right": peers.unchanged, "wrong": lambda function: np.negative}
        monkeypatch.setattr(peers, "installed", lambda: list(decorators))
        monkeypatch.setattr(peers, "decorator", decorators.get)
        result = quick(chain, X, peers=True)
        assert list(result.peers) == ["right"] and result.peers["right"].peak_bytes is None
        assert "wrong failed: WrongResult" in str(result)

    def test_only_a_long_run_shows_progress(self, monkeypatch, capsys):
        monkeypatch.setattr(benchmarking, "_SILENT_SECONDS", 1e9)
        quick(chain, X)
        monkeypatch.setattr(benchmarking, "_SILENT_SECONDS", 0)
        quick(chain, X, progress=False)
        assert capsys.readouterr() == ("", "")
        quick(chain, X)
        assert capsys.readouterr().err.startswith("[1/12] ")

    def test_is_not_imported_with_the_package(self):
        script = "import sys, jitmlir; assert 'jitmlir.report.benchmark' not in sys.modules"
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
        assert not hasattr(jitmlir, "no_such_name")


class TestCommand:
    @pytest.fixture(autouse=True)
    def model(self, tmp_path, monkeypatch):
        (tmp_path / "model.py").write_text(
            "import numpy\nSCALE = 2\nprint('loading')\n"
            "def scale(x, k=1):\n    return x * k\n"
            "def noise():\n    return numpy.random.default_rng().random(3)\n"
        )
        (tmp_path / "broken.py").write_text("def f(:\n")
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(tmp_path)
        yield
        for name in ("model", "broken"):
            sys.modules.pop(name, None)

    def test_prints_a_table_and_writes_json(self, capsys):
        assert status_of(["model.py:scale", "--args", "rng.random(9), SCALE", "--budget=0", "--json=f"]) == 0
        assert capsys.readouterr().out.startswith("scale: ")
        assert json.loads(Path("f").read_text())["name"] == "scale"

    def test_sweeps_sizes(self, capsys):
        assert (
            status_of(["model.py:scale", "--args=np.ones(n)", "--sizes=9,1e4", "--budget=0", "--json=-"]) == 0
        )
        small, large = json.loads(capsys.readouterr().out)
        assert (small["n"], large["n"]) == (9, 10_000)
        assert small["numpy"]["peak_bytes"] < 80_000 <= large["numpy"]["peak_bytes"]

    def test_help(self, capsys):
        assert status_of(["--help"]) == 0
        assert "--sizes" in capsys.readouterr().out

    @pytest.mark.parametrize(
        ("command", "status", "message"),
        [
            ("", 2, "required"),
            ("model.py", 2, "a file and a function"),
            ("absent.py:f", 2, "no file absent.py"),
            ("broken.py:f", 2, "SyntaxError"),
            ("model.py:SCALE", 2, "no function SCALE"),
            ("model.py:scale --args np.ones(", 2, "SyntaxError"),
            ("model.py:scale --args np.ones(n)", 2, "NameError"),
            ("model.py:scale", 2, "missing 1 required"),
            ("model.py:scale --sizes 1.5", 2, "whole numbers"),
            ("model.py:scale --budget nan", 2, "not a number"),
            ("model.py:scale --peers fortran", 2, "not installed: fortran"),
            ("model.py:scale --json absent/f", 2, "no folder"),
            ("model.py:scale --plot f.png", 2, "needs --sizes"),
            ("model.py:scale --plot f.png --sizes 1", 2, "jitmlir[plot]"),
            ("model.py:noise", 1, "not NumPy's"),
        ],
    )
    def test_a_mistake_gives_one_line(self, command, status, message, capsys, monkeypatch):
        monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
        assert status_of(command.split()) == status
        out, err = capsys.readouterr()
        assert not out and message in err and err.count("\n") == 1


def status_of(arguments):
    try:
        with mock.patch.object(sys, "argv", ["jitmlir", "bench", *arguments]):
            return cli.main()
    except SystemExit as end:
        return end.code


def test_the_suite_runs_a_workload(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from bench import worker

    name = next(found.name for found in worker.suite(None, "S") if found.name.startswith("small/"))
    result = worker._measure(worker.Job(name, "jitmlir", 0, None, "S"))
    assert result.failure is None and result.seconds > 0
