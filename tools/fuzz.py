"""Compare random programs with NumPy, and save a script for each that differs, crashes or hangs.

python tools/fuzz.py --programs 20000 --seed 1
python tools/fuzz.py --programs 5000 --kind interrupted
"""

import argparse
import multiprocessing
import resource
import signal
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from fuzzing import cases  # noqa: E402

MOST_SECONDS, MOST_BYTES = 120, 2 << 30


def save(folder, seed, case, found):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed_{seed}.py").write_text(cases.reproduction(seed, case, found))


def save_whole(folder, seed, kind, found):
    if not (folder / f"seed_{seed}.py").exists():  # as it does if shrinking is what went wrong
        save(folder, seed, cases.generate(seed, kind), found)


def in_a_process(function, *args):
    """Gives its exit status."""
    process = multiprocessing.Process(target=function, args=args)
    process.start()
    process.join()
    return process.exitcode


def work(seeds, kind, done, tested, failed, folder):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))  # a draw may broadcast to a vast array
    for seed in seeds[done.value :]:
        signal.alarm(MOST_SECONDS)
        case = cases.generate(seed, kind)
        found, was_tested = cases.judge(case)
        tested.value += was_tested
        if found:
            print(f"seed {seed}: {found.splitlines()[0]}", flush=True)
            save(folder, seed, case, found)
            case = cases.shrink(case)
            save(folder, seed, case, cases.fault(case) or found)
            failed.value += 1
        done.value += 1
        if done.value % 25 == 0:
            print(f"{done.value} programs, {failed.value} failed", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the others count on")
    parser.add_argument("--failures", type=Path, default=Path("fuzz-failures"), help="where scripts go")
    parser.add_argument("--kind", choices=["arrays", *cases.KINDS], default="arrays")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.programs)
    done, tested, failed = (multiprocessing.RawValue("q") for _ in range(3))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while done.value < len(seeds):
            if status := in_a_process(work, seeds, args.kind, done, tested, failed, args.failures):
                seed, found = seeds[done.value], f"the process ended with status {status}"
                print(f"seed {seed}: {found}", flush=True)
                in_a_process(save_whole, args.failures, seed, args.kind, found)
                done.value += 1
                failed.value += 1
    except KeyboardInterrupt:
        for worker in multiprocessing.active_children():
            worker.kill()
    print(f"{done.value} programs in all, {tested.value} of them in machine code, {failed.value} failed")
    return bool(failed.value) or tested.value < cases.LEAST_SHARE_TESTED * done.value


if __name__ == "__main__":
    sys.exit(main())
