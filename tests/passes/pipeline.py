"""Traces a function and runs the pipeline as far as one pass, so that a test can look at either side."""

from collections import Counter

import jitmlir
from jitmlir import targets
from jitmlir.dialects.linalg import Generic
from jitmlir.driver.compilation import Compilation
from jitmlir.ir import printer, verifier
from jitmlir.passes import PIPELINE
from jitmlir.targets.pipeline import Context
from jitmlir.tracing.history import History

PASSES = [entry for stage in PIPELINE.values() for entry in stage]

#: Fixed, so that the passes decide alike on every machine.
TARGET = targets.for_cpu(targets.CPUS["x86-64-v3"])


class IR:
    """Queries on an op and all that it holds. It prints as its text, which a failing test then shows."""

    def __init__(self, root):
        self.root = root

    def ops(self, name):
        return [op for op in self.root.walk() if op.name == name]

    def count(self, name):
        return len(self.ops(name))

    def only(self, name):
        (op,) = self.ops(name)
        return op

    def inside(self, name):
        """The outermost op of this name."""
        return IR(self.ops(name)[0])

    def nests(self):
        return [Generic.of(op) for op in self.ops("linalg.generic")]

    def ufuncs(self):
        return Counter(op.name.removeprefix("np.") for op in self.root.walk() if op.name.startswith("np."))

    def __repr__(self):
        is_function = "name" in self.root.attrs
        return printer.to_text(self.root) if is_function else str([op.name for op in self.root.walk()])


def before(name, function, *args, **options):
    """The IR that the first pass of this name is given. `options` are the decorator's."""
    return _run(_position(name), function, args, options)


def after(name, function, *args, **options):
    """The IR that the first pass of this name leaves."""
    return _run(_position(name) + 1, function, args, options)


def _position(name):
    return [entry.name for entry in PASSES].index(name)


def _run(count, function, args, options):
    options = jitmlir.compile(function, **{"threads": 4, **options})._options
    root = Compilation(function, options, args, {}, History()).trace().function
    for entry in PASSES[:count]:
        if entry.name not in options.disable:
            entry.run(root, Context(TARGET, options.threads, options.fastmath))
            verifier.verify(root, entry.leaves)
    return IR(root)
