"""Our BFCL graders beside BFCL's own checkers, on its keys and on altered keys: `python -m perf.bfcl FOLDER [GROUP]`.

FOLDER holds the package `bfcl_eval`, which this imports and runs; docs/bfcl.md says how to get it.
"""
