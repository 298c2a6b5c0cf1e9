"""An artefact holds no address, so it can be stored and loaded again."""

import array
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from jitmlir.driver.compilation import Compilation
from jitmlir.driver.options import checked
from jitmlir.runtime import library
from jitmlir.runtime.artefact import Artefact, Loaded, forwarding
from jitmlir.tracing.history import History

X = np.linspace(3, 1, 200_000)


def ranked(x, scale):
    return np.sort(np.exp(x) * scale), x.sum()


def compiled():
    compilation = Compilation(ranked, checked(threads=2, cache=False), (X, 2.0), {}, History())
    return compilation.compile(compilation.trace(), ranked, array.array("q", [0]))


def stored():
    steps, _, code, imports = compiled()
    return json.dumps([steps, code.hex(), imports])


def test_one_from_another_process_runs_and_guards_with_this_ones_constants():
    script = "from driver.test_artefact import stored; print(stored())"
    text = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True)
    steps, code, imports = json.loads(text)
    loaded = Loaded(Artefact(steps, compiled().constants, bytes.fromhex(code), imports))
    run = library.dispatching([loaded, forwarding(lambda *_: "missed")])
    for got, want in zip(run(X, 3.0), ranked(X, 3.0), strict=True):
        assert np.allclose(got, want, rtol=1e-13)
    assert run(X, 3) == run(X[1:], 3.0) == "missed"
