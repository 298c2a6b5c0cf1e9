"""`jitmlir passes`, `jitmlir opt`, what all commands share, and the examples of docs/passes.md."""

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import jitmlir
from jitmlir import cli
from jitmlir.passes import OPTIONAL
from passes.pipeline import PASSES

IR = Path(__file__).parent / "ir"
CHAIN = str(IR / "to_linalg.mlir")


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jitmlir", *arguments])
        try:
            status = cli.main()
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", ["run", "bench", "cache", "passes", "opt"])
def test_every_command_has_help(command, name):
    status, out, _ = command(name, "--help")
    assert status == 0
    assert out.startswith(f"usage: jitmlir {name}")
    assert f"  {name} " in command("--help")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pases"], "invalid choice"),
        (["cache", "wipe"], "invalid choice"),
        (["passes", "extra"], "unrecognized arguments: extra"),
        (["opt"], "FILE"),
        (["opt", "absent.mlir"], "cannot read absent.mlir"),
        (["opt", str(IR)], "cannot read"),
        (["opt", __file__], "test_commands.py:1:1: expected 'func.func'"),
        (["opt", CHAIN, "--passes", "to_linalg,fuze"], "'fuze' is not a pass; did you mean 'fuse'?"),
        (["opt", CHAIN, "--passes", "fuse"], "fuse cannot take tensor.read"),
        (["opt", CHAIN, "--threads", "0"], "threads must be at least 1"),
    ],
)
def test_a_mistake_gives_one_line(command, arguments, message):
    status, out, err = command(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("jitmlir: ")
    assert message in err


def test_the_command_line_loads_no_command_until_it_is_run():
    script = "import sys, jitmlir.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = [name for name in loaded if name.startswith(("jitmlir.cli.", "jitmlir.passes", "numpy"))]
    assert heavy == ["jitmlir.cli.mistakes"]


def test_passes_are_listed_with_their_state(command, monkeypatch):
    monkeypatch.setenv("JITMLIR_DISABLE_PASSES", "fuse")
    rows = [line.split(maxsplit=3) for line in command("passes")[1].splitlines() if line.startswith(" ")]
    assert [name for name, *_ in rows] == [entry.name for entry in PASSES]
    assert {name for name, kind, _, _ in rows if kind == "optional"} == set(OPTIONAL)
    assert [name for name, _, state, _ in rows if state == "off"] == ["fuse"]


@pytest.mark.parametrize(("name", "message"), [("fuze", "did you mean 'fuse'"), ("vectorise", "is required")])
def test_only_optional_passes_can_be_switched_off(name, message):
    with pytest.raises(ValueError, match=message):
        jitmlir.compile(lambda: None, disable=[name])


def test_opt_reads_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(Path(CHAIN).read_text()))
    expected = (IR / "to_linalg.expected.mlir").read_text()
    assert command("opt", "-", "--passes", "to_linalg") == (0, expected, "")


def test_opt_prints_after_each_pass_and_times_it(command):
    _, out, err = command("opt", CHAIN, "--passes", "simplify,to_linalg", "--print-after-all", "--timing")
    assert re.findall(r"// -+ after (\w+) -+\nfunc.func", out) == ["simplify", "to_linalg"]
    assert re.findall(r"[\d.]+ ms  (\w+)", err) == ["simplify", "to_linalg", "total"]


def test_a_stage_leaves_out_the_passes_that_are_off(command, monkeypatch):
    monkeypatch.setenv("JITMLIR_DISABLE_PASSES", "fuse")
    _, out, err = command("opt", CHAIN, "--passes", "linalg,loops", "--timing")
    assert "arith.addf" in out
    assert "tile" in err
    assert "fuse" not in err


def test_the_examples_in_the_manual(command, monkeypatch, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "passes.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL):
        if language == "python":
            exec(compile(block, "passes.md", "exec"), namespace)
        elif language == "mlir":
            Path(block.split()[1]).write_text(block)
        else:
            for session in block.split("$ jitmlir ")[1:]:
                line, _, shown = session.partition("\n")
                _, out, err = command(*shlex.split(line))
                assert re.fullmatch(re.escape(shown).replace(re.escape("...\n"), ".*"), out + err, re.DOTALL)
