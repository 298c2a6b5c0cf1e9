"""Write the checksums of what compiled code draws, against which the installed NumPy is checked."""

from pathlib import Path
from unittest import mock

import numpy as np

import jitmlir
from jitmlir.tracing.random import known, streams

HEADING = '"""What the probes in `known.py` give when compiled. Written by tools/record_streams.py."""\n'


def checksums():
    with mock.patch.object(known, "agrees", return_value=True):
        return {
            f"{name}.{method}": known.checksum(getattr(np.random, name), jitmlir.compile(probe, strict=True))
            for name, probes in known.PROBES.items()
            for method, probe in probes.items()
        }


if __name__ == "__main__":
    lines = "".join(f'    "{name}": 0x{number:08X},\n' for name, number in checksums().items())
    Path(streams.__file__).write_text(f"{HEADING}\nCHECKSUMS = {{\n{lines}}}\n")
