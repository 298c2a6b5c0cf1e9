"""The first call loads the compiler, in whatever state the process is."""

import subprocess
import sys

import pytest

DOUBLE = "import numpy as np, jitmlir\nf = jitmlir.compile(lambda x: x * 2)\nx = np.ones(1)\n"

SCRIPTS = {
    "small thread stacks": "import threading; threading.stack_size(1 << 16); print(f(x))",
    "shutting down": "class Last:\n    def __del__(self, f=f, x=x): print(f(x).tolist())\nlast = Last()",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_it_gives_the_result(script):
    assert subprocess.check_output([sys.executable, "-c", DOUBLE + script], text=True).startswith("[2.")


def test_the_command_line_hides_none_of_the_programs_modules(tmp_path):
    (tmp_path / "gettext.py").write_text("OWNER = 'the program'")
    (tmp_path / "main.py").write_text("import gettext; print(gettext.OWNER)")
    command = [sys.executable, "-m", "jitmlir", "run", str(tmp_path / "main.py")]
    assert subprocess.check_output(command, text=True) == "the program\n"
