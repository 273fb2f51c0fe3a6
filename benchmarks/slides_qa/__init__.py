"""Slides QA: questions on a deck whose answers are in its charts, and not in its text.

The idea is LangChain Benchmarks' multi-modal RAG (see NOTICE.md). The deck and the cases are made from a seed by
scripts/make_slides.py.
"""

from pathlib import Path

from toolboard import Case, Task, read_json_lines

HERE = Path(__file__).parent

task = Task(
    name="slides-qa",
    description="Questions on a deck of charts: find the slide, and read it. For models that can see.",
    documents=[HERE / "review.pdf"],
    retrieval="page-images",
    cases=[Case(**row) for row in read_json_lines(HERE / "cases.jsonl")],
)
