"""Notebook cells, on a real kernel."""

import nbclient
import nbformat
import pytest

START = "import sys\nimport numpy as np\na = np.ones(20_000)"
LOOP = "for step in range(6000):\n    a = (a * 2 + 1) * 0.25 + a * a * 0.1\n"
HELPER = "def advance(a):\n" + "".join(f"    {line}\n" for line in LOOP.splitlines()) + "    return a"
IS_COMPILED = "'jitmlir.runtime.artefact' in sys.modules"


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))

    def execute(*cells):
        book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        nbclient.NotebookClient(book, timeout=120, allow_errors=True).execute(cwd=tmp_path)
        return [cell.outputs for cell in book.cells]

    return execute


def text(outputs):
    return outputs[-1]["data"]["text/plain"]


@pytest.mark.parametrize(
    "cells",
    [
        ["%load_ext jitmlir", START, LOOP],
        [START, HELPER, "%load_ext jitmlir", "a = advance(a)"],
        ["import jitmlir\njitmlir.enable()", START, HELPER, "a = advance(a)"],
    ],
)
def test_later_cells_are_sped_up(outputs, cells):
    *earlier, last = outputs(*cells, f"float(a[0].round(6)), {IS_COMPILED}")
    assert not any(earlier)
    assert text(last) == "(0.563508, True)"


def test_one_cell_is_sped_up_and_reported_on(outputs):
    cells = ["import jitmlir", START, LOOP, IS_COMPILED, f"%%jitmlir --report\n{LOOP}step", IS_COMPILED]
    _, _, _, before, (report, value), after, wrong = outputs(*cells, "%%jitmlir --fast\n1")
    assert (text(before), text([value]), text(after)) == ("False", "5999", "True")
    assert "s spent compiling" in text([report])
    assert "<table>" in report["data"]["text/html"]
    assert "takes --report or nothing" in wrong[0]["text"]


def test_an_error_keeps_the_variables_and_the_extension_can_be_unloaded(outputs):
    failing = f"{LOOP}    a[step * 4] += 0"
    cells = ["%load_ext jitmlir", START, failing, f"step, {IS_COMPILED}", "%unload_ext jitmlir", HELPER]
    _, _, error, state, _, _, plain = outputs(*cells, "import marshal; bool(marshal.dumps(advance.__code__))")
    assert (error[0]["ename"], text(state), text(plain)) == ("IndexError", "(5000, True)", "True")
