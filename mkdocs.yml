site_name: jitmlir
theme:
  name: readthedocs
  highlightjs: false
strict: true
hooks: [tools/site_hooks.py]
markdown_extensions: [tables, fenced_code]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Start here: [tutorial.md, numba.md]
  - Guides: [programs.md, debugging.md, explain.md, benchmarking.md, production.md, dask.md]
  - Reference: [usage.md, commands.md, platforms.md, benchmarks.md, CHANGELOG.md]
  - What compiles: [numpy.md, routines.md, objects.md, random.md, math.md, fallback.md]
  - The compiler: [architecture.md, extending.md, passes.md, mlir.md, CONTRIBUTING.md]
