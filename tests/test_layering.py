"""No modules import each other in a circle, and importing the package loads no compiler.

The order of the packages is a contract in `pyproject.toml`, which `lint-imports` checks.
"""

import graphlib
import subprocess
import sys

import grimp


def test_there_is_no_import_circle():
    graph = grimp.build_graph("jitmlir", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # a CycleError names the circle
    assert order.index("jitmlir.ir.core") < order.index("jitmlir.driver.compilation")


def test_importing_the_package_imports_neither_llvmlite_nor_numpy():
    script = "import sys, jitmlir; print({'llvmlite', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
