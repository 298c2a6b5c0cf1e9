"""Python environments for the platforms that jitmlir is tested on, all made on x86-64 Linux.

Interpreters come from conda-forge, through micromamba, and packages from PyPI, through uv. AArch64 needs
Debian's qemu-user, libc6-arm64-cross and libstdc++6-arm64-cross, and Windows its wine and wine64.
"""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
FOLDER = Path(os.environ.get("JITMLIR_MATRIX_DIR", ROOT / "build" / "matrix"))

#: Enough for the tests that do not import another package.
FEW_PACKAGES = ("pytest", "pytest-xdist", "hypothesis", "cloudpickle")


class Platform(NamedTuple):
    python: str
    numpy: str = "numpy"
    system: str = "linux-64"  # in conda's words
    is_free_threaded: bool = False


PLATFORMS = {
    "3.11-oldest": Platform("3.11", "numpy==2.0.0"),
    **{version: Platform(version) for version in ("3.11", "3.12", "3.13", "3.14", "3.15")},
    "3.14t": Platform("3.14", is_free_threaded=True),
    "aarch64": Platform("3.11", system="linux-aarch64"),
    "windows": Platform("3.12", system="win-64"),
}


def prepared(name, everything=True):
    """A command that runs this platform's Python, with the test packages and the checkout on its path."""
    platform, prefix = PLATFORMS[name], FOLDER / name
    if not prefix.exists():
        _create(platform, prefix)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["optional-dependencies"]["test"] if everything else FEW_PACKAGES
    launcher, packages, how = _ADAPTERS[platform.system](platform, prefix)
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", *how]
    subprocess.run([*install, platform.numpy, *project["dependencies"], *wanted], check=True)
    (packages / "checkout.pth").write_text(os.path.relpath(ROOT, packages))
    return launcher


def _create(platform, prefix):
    build = "*_cp*t" if platform.is_free_threaded else "*"
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--platform", platform.system]
    command += ["--override-channels", "--channel", "conda-forge", f"python={platform.python}.*={build}"]
    subprocess.run(command, check=True, env={**os.environ, "CONDA_OVERRIDE_GLIBC": "2.28"})


def _native(platform, prefix):
    python, suffix = prefix / "bin" / "python", "t" * platform.is_free_threaded
    return python, prefix / f"lib/python{platform.python}{suffix}/site-packages", ["--python", python]


def _foreign(platform, packages, triple):
    where = ["--python-platform", triple, "--python-version", platform.python, "--target", packages]
    return [*where, "--python", sys.executable, "--only-binary", ":all:"]


def _script(path, *lines):
    path.write_text("\n".join(["#!/usr/bin/env bash", *lines, ""]))
    path.chmod(0o755)
    return path


def _under_qemu(platform, prefix):
    # Python takes the script for its own executable, so its subprocesses are emulated too.
    python = shlex.quote(str(prefix / "bin" / f"python{platform.python}"))
    line = f'exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" {python} "$@"'
    packages = prefix / f"lib/python{platform.python}/site-packages"
    launcher = _script(prefix / "bin" / "emulated", line)
    return launcher, packages, _foreign(platform, packages, "aarch64-manylinux_2_28")


def _under_wine(platform, prefix):
    settings = f"export WINEPREFIX={shlex.quote(str(prefix / 'wine'))} WINEDEBUG=-all"
    no_dialogs = "winedbg.exe=d;mscoree=d;mshtml=d"
    if not (prefix / "wine").exists():
        for path in (*prefix.glob("api-ms-win-*.dll"), prefix / "DLLs" / "_wmi.pyd"):  # these abort Wine
            path.unlink()
        boot = f"{settings} WINEDLLOVERRIDES='{no_dialogs}'; wineboot -i; winecfg -v win10; wineserver -w"
        subprocess.run(["bash", "-ec", boot], check=True, capture_output=True)
    launcher = _script(
        prefix / "emulated",
        f"{settings} WINEDLLOVERRIDES='{no_dialogs};ucrtbase=n,b'  # Wine's C library lacks complex numbers",
        f"ulimit -v {64 << 20}  # in KiB. Wine would grant terabytes, which Windows refuses.",
        "set -o pipefail  # Python does not start with files for its standard streams",
        f'true | wine {shlex.quote(str(prefix / "python.exe"))} "$@" 2>&1 | cat',
    )
    packages = prefix / "Lib" / "site-packages"
    return launcher, packages, _foreign(platform, packages, "x86_64-pc-windows-msvc")


_ADAPTERS = {"linux-64": _native, "linux-aarch64": _under_qemu, "win-64": _under_wine}
