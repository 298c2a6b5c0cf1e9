"""A fork finds no thread of ours, so Python has none to warn of."""

import sys

import pytest
from interpreters import run, written

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")

PRELUDE = """
    import signal, threading, time, warnings

    total = jitmlir.compile(lambda x: np.sin(x).sum(), strict=True, threads=4)
    large = np.ones(1_000_000)
    want = total(large)

    def threads():
        return len(os.listdir("/proc/self/task"))

    def fork():
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(0 if total(large) == want and threads() == 4 else 1)
        assert os.waitpid(child, 0)[1] == 0
"""


def printed(folder, script):
    return run(written(folder, PRELUDE + script), OPENBLAS_NUM_THREADS="1")


@pytest.mark.parametrize("pause", [0, 0.01], ids=["spinning", "asleep"])
def test_workers_end_before_a_fork_and_start_again(tmp_path, pause):
    script = f"""
    at_the_fork, after_a_call = set(), set()
    os.register_at_fork(after_in_parent=lambda: at_the_fork.add(threads()))
    with warnings.catch_warnings(record=True, action="always") as given:
        for _ in range(30):
            time.sleep({pause})
            fork()
            fork()
            assert total(large) == want
            after_a_call.add(threads())
    print(at_the_fork, after_a_call, given)
    """
    assert printed(tmp_path, script) == "{1} {4} []"


def test_fork_neither_waits_for_another_threads_call_nor_takes_its_workers(tmp_path):
    script = """
    @jitmlir.compile(strict=True, threads=4)
    def spin(x, n):
        for _ in range(n):
            x[:] = np.sin(x) + 1

    x = np.zeros(1_000_000)
    threading.Thread(target=spin, args=(x, 10**15), daemon=True).start()
    while not x.any():
        time.sleep(0.01)
    warnings.simplefilter("ignore", DeprecationWarning)  # of the program's own thread
    for _ in range(5):
        fork()
    print(threads(), total(large) == want, flush=True)
    os._exit(0)
    """
    assert printed(tmp_path, script) == "5 True"


def test_signal_handler_may_call_while_the_workers_are_ending(tmp_path):
    script = """
    answers = set()

    def handler(*_):
        answers.add(bool(total(large) == want))

    signal.signal(signal.SIGALRM, handler)
    warnings.simplefilter("ignore", DeprecationWarning)
    for n in range(1, 60):
        total(large)
        signal.setitimer(signal.ITIMER_REAL, n * 5e-6)
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    fork()
    print(answers, threads())
    """
    assert printed(tmp_path, script) == "{True} 1"


def test_child_of_a_handler_that_forks_amid_a_loop_on_threads_gets_the_whole_result(tmp_path):
    script = """
    import math
    from jitmlir.runtime import services

    services._LONG_OVERDUE = 1_000_000

    def settle(starts, n):
        ends = np.zeros(len(starts))
        for i in range(len(starts)):
            x, steps = starts[i], 0
            while steps < n:
                x, steps = math.cos(x) + 2, steps + 1
            ends[i] = x
        return ends

    starts, children = np.arange(512.0), []
    compiled = jitmlir.compile(settle, threads=4)
    assert "scf.forall" in compiled.lower(starts, 10).as_text("linalg", dialect="jitmlir")
    for n in (10, 11, 15_000):
        ends = compiled(starts, n)
    warnings.simplefilter("ignore", DeprecationWarning)
    signal.signal(signal.SIGALRM, lambda *_: children.append(os.fork()))
    signal.setitimer(signal.ITIMER_REAL, 0.003)
    is_right = np.allclose(compiled(starts, 15_000), ends) and all(total(large) == want for _ in range(50))
    if not children[0]:
        os._exit(not is_right)
    print(is_right, os.waitpid(children[0], 0)[1])
    """
    assert printed(tmp_path, script) == "True 0"
