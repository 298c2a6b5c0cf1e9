"""Random whole programs behave as under NumPy, on changing shapes. `tools/fuzz.py` tries many more."""

import pytest

from fuzzing import cases


@pytest.mark.parametrize(
    ("seeds", "kind"),
    [
        (range(start, start + count), kind)
        for kind, count in (("arrays", 14), ("interrupted", 40), ("objects", 50))
        for start in (0, count)
    ],
)
def test_random_programs_do_what_numpy_does(seeds, kind):
    tested = 0
    for seed in seeds:
        case = cases.generate(seed, kind)
        found, was_tested = cases.judge(case)
        if found:
            pytest.fail(cases.reproduction(seed, cases.shrink(case), found), pytrace=False)
        tested += was_tested
    assert tested >= cases.LEAST_SHARE_TESTED * len(seeds)


def test_shrinking_keeps_only_what_the_fault_needs():
    def fault(case):
        return "outcome: wrong" if 2 in case.calls and "culprit()" in "".join(case.lines) else None

    lines = ["def f():", "    x = 1", "    if x:", "        y = 2", "        culprit()", "    return x"]
    small = cases.shrink(cases.Case(lines, [1, 2, 3], 0.0), fault)
    assert (small.lines, small.calls) == (["def f():", "    culprit()"], [2])
