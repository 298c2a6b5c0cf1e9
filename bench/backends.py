"""The back ends that the suite compares: NumPy, jitmlir, its peers, and ports to numexpr."""

import importlib.util

import jitmlir
from jitmlir.report import peers

# Each back end, and the package that it needs. "ported" marks one that cannot take the source as it is.
PACKAGES = {"numpy": "numpy", "jitmlir": "jitmlir", **peers.PEERS, "numexpr-ported": "numexpr"}


def installed() -> list[str]:
    return [backend for backend, package in PACKAGES.items() if importlib.util.find_spec(package)]


def decorator(backend: str, strict: bool) -> peers.Decorator:
    """Import a back end and return its decorator. `strict` forbids jitmlir to fall back."""
    match backend:
        case "numpy":
            return peers.unchanged
        case "jitmlir":
            return jitmlir.compile(strict=strict)
        case "numexpr-ported":
            return importlib.import_module("bench.numexpr_ports").port_of
    return peers.decorator(backend)
