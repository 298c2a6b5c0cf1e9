"""Random whole programs behave as under NumPy, on changing shapes. `tools/fuzz.py` tries many more."""

import pytest
from fuzzing import cases


@pytest.mark.parametrize("seed", range(28))
def test_a_random_program_does_what_numpy_does(seed):
    case = cases.generate(seed)
    if found := cases.fault(case):
        pytest.fail(cases.reproduction(seed, cases.shrink(case), found), pytrace=False)


def test_shrinking_keeps_only_what_the_fault_needs():
    def fault(case):
        return "outcome: wrong" if 2 in case.calls and "culprit()" in "".join(case.lines) else None

    lines = ["def f():", "    x = 1", "    if x:", "        y = 2", "        culprit()", "    return x"]
    small = cases.shrink(cases.Case(lines, [1, 2, 3], 0.0), fault)
    assert (small.lines, small.calls) == (["def f():", "    culprit()"], [2])
