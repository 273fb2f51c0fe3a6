"""A user's Python: naming it, loading it, and telling when it has changed.

references.py   FILE.py:NAME
loading.py      running a file afresh
imports.py      which of the user's own files an import means
slices.py       the statements that something depends on
versions.py     a hash of them, for a function or a chain
awaiting.py     running a coroutine from blocking code
"""
