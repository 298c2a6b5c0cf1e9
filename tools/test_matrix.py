"""Run the tests on every platform that jitmlir supports, from one x86-64 Linux machine.

python tools/test_matrix.py [--only NAME ...] [--short] [pytest's arguments]
"""

import argparse
import subprocess
import sys

import platforms

#: What depends most on the platform, in under a minute even when it is emulated.
SHORT = ("tests/runtime/test_portability.py",)

#: Emulation is too slow for everything.
EMULATED = ("tests/semantics", "tests/tracing/random", "tests/runtime/test_portability.py")


def outcome(name, is_short, pytest_arguments):
    try:
        python = platforms.prepared(name, everything=not is_short)
    except (OSError, subprocess.CalledProcessError) as problem:
        return f"not installed: {problem}"
    is_native = platforms.PLATFORMS[name].system == "linux-64"
    usual = SHORT if is_short else () if is_native else EMULATED
    paths = () if any(one.startswith("tests") for one in pytest_arguments) else usual
    print(f"== {name}", flush=True)
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", *paths, *pytest_arguments]
    return "FAILED" if subprocess.run(command, cwd=platforms.ROOT).returncode else "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--only", action="append", choices=platforms.PLATFORMS, help="may be repeated")
    parser.add_argument("--short", action="store_true", help="run only the tests of portability")
    chosen, pytest_arguments = parser.parse_known_args()
    outcomes = {
        name: outcome(name, chosen.short, pytest_arguments) for name in chosen.only or platforms.PLATFORMS
    }
    for name, summary in outcomes.items():
        print(f"{name}: {summary}")
    return int(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    sys.exit(main())
