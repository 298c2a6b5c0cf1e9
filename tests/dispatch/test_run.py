"""`jitmlir run` behaves as `python` does, and compiles where the time goes."""

import os
import subprocess
import sys
import textwrap

import pytest

# No step counts for more than 10 ms, or a slow compile would use the time up.
HOT_LOOP = """
    import time
    import numpy as np
    a, total, now, spent = np.arange(200_000.0), 0.0, 0.0, 0.0
    for step in range(10**9):
        b = (a * 2 + 1) * (a - 4) - a * a
        total = b[7]
        last, now = now, time.process_time()
        spent += min(now - last, 0.01)
        if spent > 1:
            break
    print(total, b.shape, step > 3)
"""

HOT_MODULE = """
    import time
    import numpy as np

    def work(a):
        return (a * 2 + 1) * (a - 4) - a * a

    def repeat(call):
        now = spent = 0.0
        try:
            while spent < 1:
                result = call(np.arange(200_000.0))
                last, now = now, time.process_time()
                spent += min(now - last, 0.01)
        finally:
            print(result.sum())
"""


@pytest.mark.parametrize("target", [["script.py"], ["-m", "script"]])
def test_the_program_sees_what_it_would_under_python(run, target):
    script = """
        "Text."
        import pickle, sys
        class Point: pass
        print(sys.argv, sys.path[0], __name__, __file__, __doc__, __package__, __spec__ and __spec__.name)
        print(type(pickle.loads(pickle.dumps(Point()))), "numpy" in sys.modules, sorted(globals()))
        sys.exit(3)
    """
    assert "nothing was compiled" in run(*target, "--report", "-m", "x y", script=script)


def test_a_top_level_loop_is_taken_over_while_it_runs(run):
    report = run("script.py", script=HOT_LOOP)
    assert "compiled script.py:5-11 in <module>" in report
    assert "left to Python script.py:8: a call to time.process_time" in report
    assert "s spent compiling" in report


def test_a_hot_function_of_an_imported_module_is_compiled(run):
    assert "compiled library.py" in run(
        "script.py", script="from library import *; repeat(work)", library=HOT_MODULE
    )


def test_a_scalar_loop_is_finished_by_machine_code(run):
    script = """
        import numpy as np
        def walk(steps):
            visits, position = np.zeros(64, np.int64), 1
            for step in range(steps):
                position = (position * 5 + step) % 64
                visits[position] += 1
            return visits, position, step
        print(walk(4_000_000))
    """
    assert "compiled script.py:5-7 in walk" in run("script.py", script=script)


@pytest.mark.parametrize("ending", ["raise KeyError(total)", "raise KeyboardInterrupt", "a[10**7]"])
def test_an_error_in_a_loop_that_was_taken_over_is_reported_as_by_python(run, ending):
    assert "compiled" in run("script.py", script=HOT_LOOP.replace("break", ending))


def test_a_syntax_error_is_reported_as_by_python(run):
    assert "nothing was compiled" in run("script.py", script="x = (")


@pytest.mark.parametrize(
    "arguments",
    [[], ["walk"], ["run"], ["run", "--fast", "x.py"], ["run", "absent.py"], ["run", "-m", "absent"]],
)
def test_a_mistake_gives_one_line(arguments):
    result = subprocess.run([sys.executable, "-m", "jitmlir", *arguments], capture_output=True, text=True)
    assert result.returncode != 0
    assert result.stderr.startswith("jitmlir: ")
    assert result.stderr.count("\n") == 1


WORK = """
    import time
    import numpy as np
    a = np.arange(200_000.0)
    def for_a_while(seconds=1):
        now = spent = 0.0
        def busy():
            nonlocal now, spent
            last, now = now, time.process_time()
            spent += min(now - last, 0.01)
            return spent < seconds
        return busy
"""


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(
            """
    class Farewell:
        def __del__(self):
            print("finalised with", time.__name__)
    farewell, busy = Farewell(), for_a_while()
    while busy():
        b = (a * 2 + 1) * (a - 4) - a * a
        if b[0] > 0:
            never_assigned = True
            break
    """,
            id="finalisers, and a variable that is never assigned",
        ),
        pytest.param(
            """
    class Turns:
        def __iter__(self):
            print("started")
            self.busy = for_a_while()
            return self
        def __next__(self):
            if not self.busy():
                raise StopIteration
    for _ in Turns():
        b = (a * 2 + 1) * (a - 4) - a * a
    print(b[7])
    """,
            id="an iterator that starts again when asked",
        ),
        pytest.param(
            """
    numbers, busy = iter(range(10**9)), for_a_while()
    for number in numbers:
        b = (a * 2 + 1) * (a - 4) - a * a
        if not busy():
            break
    print(next(numbers) - number, b[7])
    """,
            id="an iterator that is used after the loop",
        ),
    ],
)
def test_taking_a_loop_over_changes_nothing(run, script):
    assert "compiled script.py" in run("script.py", script=WORK + script)


def test_a_loop_sees_another_thread_rebind_a_variable_of_its_closure(run):
    script = """
    import threading
    def main():
        def work():
            busy = for_a_while(5)
            while not stop and busy():
                b = (a * 2 + 1) * (a - 4) - a * a
            print(busy())
        def halt():
            nonlocal stop
            stop = True
        stop = False
        threading.Timer(1, halt).start()
        work()
    main()
    """
    run("script.py", script=WORK + script)


def test_watching_runs_none_of_the_programs_code_and_keeps_nothing_alive(run):
    script = """
    import weakref
    class Proxy:
        __class__ = __dict__ = property(lambda self: print("looked at"))
    def work(proxy, first):
        watched, busy = weakref.ref(first), for_a_while()
        while busy():
            b = (a * 2 + 1) * (a - 4) - a * a, proxy, first
        first = b = None
        print(watched())
    work(Proxy(), np.ones(3))
    """
    run("script.py", script=WORK + script)


def test_a_script_that_only_imports_numpy_is_left_as_it_is(run):
    script = """
        import sys, time
        import numpy as np
        def add(n):
            for i in range(n):
                n += i * 2
        end = time.process_time() + 0.4
        while time.process_time() < end:
            add(100)
        print(add.__code__.co_code, "llvmlite" in sys.modules)
    """
    assert "no NumPy code ran" in run("script.py", script=script)


def test_code_that_another_compiler_may_read_is_left_as_it_is(run):
    script = """
    def for_numba(a):
        for i in range(3):
            a = a * 2
    print(for_numba.__code__.co_code)
    """
    run("script.py", script=WORK + script)


def test_a_syntax_error_in_an_imported_module_is_reported_as_by_python(run):
    run("script.py", script="import broken", broken="import numpy; x = (")


class TestLoopThatWasTakenOver:
    """Each of these loops runs wholly as machine code, which the report must confirm."""

    def test_signal_handler_and_exit_hook_see_variables_that_go_together(self, run):
        script = """
            import atexit, signal, sys, threading, time
            import numpy as np
            def alarm():
                while step < 400_000:
                    time.sleep(0.01)
                signal.raise_signal(signal.SIGTERM)
            def check():
                print(u[0] - step in (0, 1), twice[0] / 2 - step in (0, 1), step >= 400_000)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(check() or 3))
            atexit.register(check)
            u, step = np.zeros(100), 0
            threading.Thread(target=alarm, daemon=True).start()
            for step in range(10**10):
                u += 1
                twice = u * 2
        """
        assert "compiled script.py:14-16" in run("script.py", script=script)

    def test_stops_when_a_thread_says_so(self, run):
        script = """
            import threading, time
            import numpy as np
            def halt():
                global stop
                while u[0] < 500_000:
                    time.sleep(0.01)
                stop = True
            u, stop = np.zeros(100), False
            threading.Thread(target=halt).start()
            while not stop:
                u += 1
            print("stopped")
        """
        assert "compiled script.py:11-12" in run("script.py", script=script)

    def test_leaves_every_variable_of_a_module(self, run):
        script = """
            import timeit
            import numpy as np
            a = np.ones(20_000)
            for step in range(4000):
                b = a * 2 + step
                a = b - a * 1.5
            timeit.timeit("print(b.sum(), step)", "from __main__ import b, step", number=1)
        """
        assert "compiled script.py:5-7" in run("script.py", script=script)

    def test_leaves_what_a_function_still_needs(self, run):
        script = """
            import sys
            import numpy as np
            def peek(name):
                return sys._getframe(1).f_locals.get(name)
            def main(a):
                for step in range(4000):
                    b = a * 2 + step
                    a = b - a * 1.5
                    if step < 0:
                        never = b
                print(a.sum(), peek("b").sum(), peek("st" + "ep"), peek("never"))
            main(np.ones(20_000))
        """
        assert "compiled script.py:7-11" in run("script.py", script=script)


def test_objects_in_a_loop_that_was_taken_over_live_as_long_as_in_python(run):
    script = """
        import numpy as np
        class Block:
            alive = 0
            def __init__(self):
                Block.alive += 1
            def __del__(self):
                Block.alive -= 1
        def main():
            a, counts = np.ones(20_000), set()
            for _ in range(3000):
                block = Block()
                a = (a * 2 + 1) * 0.25 + a * a * 0.1
                counts.add(Block.alive)
            print(counts, Block.alive)
        main()
    """
    assert "compiled script.py" in run("script.py", script=script)


def test_no_signal_handler_or_timer_is_used(run):
    script = """
        import signal
        import numpy as np
        a = np.ones(20_000)
        for _ in range(4000):
            a = (a * 2 + 1) * 0.25 + a * a * 0.1
        print([signal.getsignal(number) for number in sorted(signal.valid_signals())])
        print([signal.getitimer(timer) for timer in (signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)])
    """
    assert "compiled script.py" in run("script.py", script=script)


def test_a_chaotic_program_prints_the_same_on_every_run(tmp_path):
    script = """
        import os, time
        import numpy as np
        def kicked(phase, kick):
            return (kick + 5 * np.sin(phase)) * 0.9
        phase = np.random.default_rng(0).uniform(0, 6, 20_000)
        kick, pause = np.zeros_like(phase), float(os.environ["PAUSE"])
        for step in range(1500):
            kick = kicked(phase, kick)
            phase = phase + kick * np.exp(-0.001 * kick**2)
            time.sleep(pause)
        print(phase.mean())
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, "-m", "jitmlir", "run", "--report", tmp_path / "script.py"]
    runs = [
        subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"PAUSE": pause})
        for pause in ("0", "0.0005", "0")
    ]
    assert all("compiled" in one.stderr.replace("was compiled", "") for one in runs)
    assert len({one.stdout for one in runs}) == 1


def test_threads_do_not_disturb_each_others_counts(tmp_path):
    script = """
        import sys, threading
        import numpy as np
        def step(x):
            return 3.9 * x * (1 - x) + 1e-3 * np.exp(-x) * np.sin(x) * x * (1 - x)
        def simulate(name):
            x = np.linspace(0.1, 0.9, 20_000)
            for _ in range(1500):
                try:
                    x = step(x)
                finally:
                    pass
            found[name] = x.sum()
        found, others = {}, [threading.Thread(target=simulate, args=(name,)) for name in sys.argv[1:]]
        [thread.start() for thread in others]
        simulate("main")
        [thread.join() for thread in others]
        print(found["main"], found.get("worker"))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    ours = [sys.executable, "-m", "jitmlir", "run", tmp_path / "script.py"]
    commands = [[sys.executable, tmp_path / "script.py"], ours, *[[*ours, "worker"]] * 3]
    plain, alone, *together = (subprocess.check_output(command, text=True).split() for command in commands)
    assert together == [[alone[0], together[0][1]]] * 3
    assert alone != plain


def test_functions_have_their_own_bytecode_once_numba_is_imported(run):
    kernels = """
        import numpy as np
        def scale(a):
            for _ in range(3):
                a = np.abs(a) * 2
            return a
    """
    script = "import kernels, numba, marshal; print(len(marshal.dumps(kernels.scale.__code__)) > 0)"
    run("script.py", script=script, kernels=kernels, numba="")


def test_counting_survives_odd_values_and_leaves_no_trace(run):
    script = """
        import sys, types
        from unittest import mock
        import numpy as np
        class Loud(type):
            def __getattribute__(cls, name):
                return print("looked at") or super().__getattribute__(name)
            def __eq__(cls, other):
                raise TypeError
            __hash__ = type.__hash__
        class Odd(metaclass=Loud):
            size = 2
        def add(odd, items):
            return [odd.size + 1 for _ in items[:1]]
        def twice(x):
            return x * 2
        def endless(n):
            return endless(n + 1) + 1
        print(add(Odd(), range(2**64)), types.FunctionType(twice.__code__.replace(co_filename="x"), {})(1))
        with mock.patch.dict(sys.modules, {"numpy": None}):
            print([twice(n) for n in range(20)])
        try:
            endless(0)
        except RecursionError as error:
            print(error.__context__)
        for step in range(2):
            print(np.sum(1), [name for name in sys.modules[__name__].__dict__ if not name.isidentifier()])
    """
    run("script.py", script=script)
