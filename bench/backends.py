"""The back ends that the suite compares: NumPy, jitmlir, its peers, and source that was ported to them."""

import importlib.util

import jitmlir
from bench.npbench import PORTS, porter
from jitmlir.report import peers

#: Each back end, and the package that it needs.
PACKAGES = {
    "numpy": "numpy",
    "jitmlir": "jitmlir",
    **peers.PEERS,
    "ported-numexpr": "numexpr",
    **{port: peers.PEERS[port.removeprefix("ported-")] for port in PORTS},
}


def installed(for_npbench: bool) -> list[str]:
    """NPBench brings its own ports, and ours are of the built-in workloads."""
    others = ["ported-numexpr"] if for_npbench else PORTS
    return [
        name for name, package in PACKAGES.items() if name not in others and importlib.util.find_spec(package)
    ]


def decorator(backend: str, strict: bool) -> peers.Decorator:
    """Import a back end and return its decorator. `strict` forbids jitmlir to fall back."""
    match backend:
        case "numpy":
            return peers.unchanged
        case "jitmlir":
            return jitmlir.compile(strict=strict)
        case "ported-numexpr":
            return importlib.import_module("bench.numexpr_ports").port_of
    return porter(backend) if backend in PORTS else peers.decorator(backend)
