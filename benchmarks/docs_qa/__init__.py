"""Docs QA: questions on the manual of an invented family of greenhouse controllers.

The three models have near-identical sections with different values, so retrieval can fail.

The documents and the cases are written for this project, and are model-labelled.
"""

from pathlib import Path

from toolboard import Case, Task, read_json_lines

HERE = Path(__file__).parent

task = Task(
    name="docs-qa",
    description="Questions on the manual of an invented product.",
    documents=[HERE / "manual"],
    cases=[Case(**row) for row in read_json_lines(HERE / "cases.jsonl")],
)
