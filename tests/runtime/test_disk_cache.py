"""Machine code on disk is never stale, and no damage to it can fail a call."""

import errno
import os
import platform
import random
import signal
import stat
import sys
from contextlib import ExitStack

import numpy as np
import platformdirs
import pytest
from interpreters import PATIENCE, output, posix_only, run, started, written
from oracle import difference

import jitmlir
from jitmlir import cli
from jitmlir.runtime import disk

X = np.linspace(0.5, 2, 40)

#: Of one version: its machine code, and the outcome of its trace.
ENTRIES = 2


def polynomial(x):
    return (x * 3 + 1) * x


def compiles(function=polynomial, *args, **options):
    """How many compilations a newly decorated function needs to give the right answer."""
    f, args = jitmlir.compile(function, strict=True, **options), args or (X,)
    assert difference(function(*args), f(*args)) is None
    assert f.cache_info().compiles + f.cache_info().disk_hits == 1
    return f.cache_info().compiles


@pytest.fixture(autouse=True)
def runtime_is_built():
    """So that the only entries in a test's folder are those of its own functions."""
    compiles(cache=False)


def defined(text):
    namespace = {"np": np}
    exec(text, namespace)
    return namespace["f"]


SCRIPT = """
def work(x):
    return np.sort(x * 2)[::-1] + np.arctan(x[0] * 0), (x + 1).sum()

f, x = jitmlir.compile(work, strict=True, threads=2), np.arange(300_000)
{before}
assert all(map(np.array_equal, f(x), work(x)))
print(f.cache_info().compiles, "jitmlir.passes" in sys.modules)
"""


class TestProcesses:
    def test_second_process_compiles_nothing(self, tmp_path):
        script = written(tmp_path, SCRIPT.format(before=""))
        assert [run(script, PYTHONHASHSEED=seed) for seed in "12"] == ["1 True", "0 False"]

    def test_eight_race_on_an_empty_cache(self, tmp_path, cache_folder):
        script = written(tmp_path, SCRIPT.format(before="print(flush=True); sys.stdin.readline()"))
        with ExitStack() as stack:
            racers = [stack.enter_context(started(script)) for _ in range(8)]
            assert [racer.stdout.readline() for racer in racers] == ["\n"] * 8
            for racer in racers:
                print(file=racer.stdin, flush=True)
            assert {output(racer) for racer in racers} <= {"1 True", "0 False"}
        assert not list(cache_folder.glob("*.partial"))
        assert run(script) == "0 False"

    @posix_only
    def test_writer_killed_in_the_middle_of_a_write(self, tmp_path, cache_folder):
        limit = (
            "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
            "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
        )
        with started(written(tmp_path, SCRIPT.format(before=limit)), PYTHONDONTWRITEBYTECODE="1") as writer:
            assert writer.wait(PATIENCE) == -signal.SIGXFSZ
        assert [(file.suffix, file.stat().st_size) for file in cache_folder.iterdir()] == [(".partial", 500)]
        assert run(written(tmp_path, SCRIPT.format(before=""))) == "1 True"


SOURCE = """
STEPS = 2
def helper(x):
    return x * 3.0
def f(x):
    return helper(x)[::STEPS] + 0.0
"""


class TestKey:
    @pytest.mark.parametrize(
        ("old", "new"),
        [("x * 3", "x / 3"), ("3.0", "3.0000000000000004"), ("= 2", "= 3"), ("+ 0.0", "* -0.0")],
    )
    def test_edit_is_never_stale(self, old, new):
        assert [compiles(defined(text)) for text in (SOURCE, SOURCE.replace(old, new), SOURCE)] == [1, 1, 0]

    def test_comments_and_names_cost_nothing(self):
        edited = SOURCE.replace("def ", "# A comment.\ndef ").replace("helper", "tripled").replace("x", "y")
        assert [compiles(defined(text)) for text in (SOURCE, edited)] == [1, 0]

    def test_warning_points_at_the_line_as_it_is_now(self):
        for lines in (0, 7):
            with pytest.warns(RuntimeWarning) as given:
                jitmlir.compile(defined("\n" * lines + "def f(x): return 1 / x"), strict=True)(X * 0)
            assert given[0].lineno == lines + 1

    @pytest.mark.parametrize("options", [{"fastmath": True}, {"threads": 77}, {"disable": ["fuse"]}])
    def test_options(self, options):
        x = np.arange(9)
        assert [compiles(polynomial, x, **given) for given in ({}, options, options)] == [1, 1, 0]

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="the lesser CPUs are x86-64 ones")
    def test_target(self, monkeypatch):
        compiles()
        monkeypatch.setenv("JITMLIR_CPU", "x86-64")
        assert compiles() == 1

    def test_compiler(self, monkeypatch):
        compiles()
        assert all(part in disk._compiler() for part in (np.__version__, jitmlir.__version__, "backend.py"))
        monkeypatch.setattr(disk, "_compiler", lambda: "another")
        assert compiles() == 1

    def test_native_loops(self):
        for function in (np.linalg.inv, np.linalg.cholesky, np.sort, np.linalg.inv):
            compiles(lambda a, function=function: function(a), np.array([[4.0, 1.0], [1.0, 3.0]]))

    def test_dtypes_that_are_equal_but_not_the_same(self):
        for dtype in (np.int_, np.longlong):
            x = np.arange(9, dtype=dtype)
            assert jitmlir.compile(lambda x: -x, strict=True)(x).dtype.type is (-x).dtype.type

    def test_constants_whatever_the_print_options(self):
        with np.printoptions(legacy="1.13"):
            for constant in ("1.0000001", "1.0000002"):
                compiles(defined(f"def f(x): return x * np.float32({constant})"), X.astype(np.float32))

    def test_overlap_of_arguments(self):
        def shift(a, b):
            a[:] = b + 1

        for offset in (50, 0):
            got, want = np.arange(100.0), np.arange(100.0)
            jitmlir.compile(shift, strict=True)(got[1:41], got[offset : offset + 40])
            shift(want[1:41], want[offset : offset + 40])
            assert difference(want, got) is None


class TestDamage:
    def test_truncated_or_flipped_entry_is_replaced(self, cache_folder):
        compiles()
        places = random.Random(0)

        def flipped(good, at):
            return good[:at] + bytes([good[at] ^ 1 << places.randrange(8)]) + good[at + 1 :]

        damages = [lambda good, n=n: good[:n] for n in (0, 20, 40, -1)] + [lambda good: good + b"\0"]
        damages += [lambda good, at=at: flipped(good, at) for at in (0, 35, *places.sample(range(600), 4))]
        for damage in damages:
            for entry in cache_folder.iterdir():
                entry.write_bytes(damage(entry.read_bytes()))
            assert [compiles(), compiles()] == [1, 0]

    def test_entry_under_another_name(self, cache_folder):
        compiles()
        firsts = list(cache_folder.iterdir())
        compiles(lambda x: x - 1)
        for first, second in zip(firsts, set(cache_folder.iterdir()).difference(firsts), strict=True):
            first.write_bytes(second.read_bytes())
        assert compiles() == 1

    @pytest.mark.parametrize(("call", "error"), [("open", errno.EROFS), ("replace", errno.ENOSPC)])
    def test_read_only_folder_or_full_disk(self, monkeypatch, cache_folder, call, error):
        def fail(*args):
            raise OSError(error, os.strerror(error))

        compiles()
        with monkeypatch.context() as patch:  # permissions would not stop root
            patch.setattr(os, call, fail)
            patch.setattr(os, "utime", fail)
            assert [compiles(), compiles(lambda x: -x), compiles(lambda x: -x)] == [0, 1, 1]
        assert len(list(cache_folder.iterdir())) == ENTRIES

    def test_user_with_no_home(self, monkeypatch, tmp_path):
        def fail(name):
            raise RuntimeError("could not determine the home directory")

        monkeypatch.delenv("JITMLIR_CACHE_DIR")
        monkeypatch.chdir(tmp_path)
        for answer in (fail, "~/.cache/{}".format):
            monkeypatch.setattr(platformdirs, "user_cache_dir", answer)
            assert [compiles(), compiles()] == [1, 1]

    def test_folder_that_is_a_file(self, monkeypatch):
        monkeypatch.setenv("JITMLIR_CACHE_DIR", __file__)
        assert [compiles(), compiles()] == [1, 1]


@posix_only
class TestPrivacy:
    def test_new_folder_and_entries_are_private(self, monkeypatch, tmp_path):
        monkeypatch.setenv("JITMLIR_CACHE_DIR", str(folder := tmp_path / "new"))
        compiles()
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700] + [
            0o600
        ] * ENTRIES

    @pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
    def test_folder_that_others_can_write_is_not_used(self, cache_folder, mode):
        compiles()
        cache_folder.chmod(mode)
        assert [compiles(), compiles(lambda x: -x)] == [1, 1]
        assert len(list(cache_folder.iterdir())) == ENTRIES

    def test_entry_that_others_can_write_or_own_is_not_loaded(self, monkeypatch, cache_folder):
        compiles()
        for entry in cache_folder.iterdir():
            entry.chmod(0o666)
        assert [compiles(), compiles()] == [1, 0]
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert compiles() == 1

    def test_cache_false_neither_writes_nor_reads(self, tmp_path, cache_folder):
        run(written(tmp_path, SCRIPT.format(before="").replace("strict=True", "strict=True, cache=False")))
        assert not list(cache_folder.iterdir())
        assert [compiles(), compiles(cache=False)] == [1, 1]


def test_size_is_capped_and_what_is_in_use_stays(monkeypatch, cache_folder):
    monkeypatch.setattr(disk, "MOST_BYTES", 100_000)
    (cache_folder / "notes.txt").write_bytes(bytes(200_000))
    favourite = disk.key("favourite")
    disk.store(favourite, [], b"code")
    for n in range(600):
        disk.store(disk.key(n), [], bytes(1000))
        assert disk.load(favourite) == ([], b"code")
    disk.store("0" * 64, [], b"")  # one of the stores that look at the size
    assert 90_000 < sum(status.st_size for _, status in disk.entries()) <= 100_000
    assert (cache_folder / "notes.txt").exists()


@posix_only
def test_info_and_clear(monkeypatch, capsys, cache_folder):
    def command(name):
        monkeypatch.setattr(sys, "argv", ["jitmlir", "cache", name])
        assert cli.main() == 0
        return capsys.readouterr().out

    compiles()
    (cache_folder / "notes.txt").touch()
    assert command("info").startswith(f"{cache_folder}: 2 entries, ")
    assert "removed 2 entries" in command("clear")
    assert [file.name for file in cache_folder.iterdir()] == ["notes.txt"]
    cache_folder.chmod(0o777)
    assert "0 entries" in command("info") and "not used" in command("info")
