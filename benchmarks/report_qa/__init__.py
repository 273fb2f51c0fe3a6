"""Report QA: questions on the annual reports of two invented companies, as PDFs with tables.

Each report has a near-duplicate from the other year, so retrieval can fail.

The documents and the cases are written for this project, and are model-labelled.
"""

from pathlib import Path

from toolboard import Case, Task, read_json_lines

HERE = Path(__file__).parent

task = Task(
    name="report-qa",
    description="Questions on invented company reports: PDFs with tables.",
    documents=[HERE / "reports"],
    cases=[Case(**row) for row in read_json_lines(HERE / "cases.jsonl")],
)
