"""Guardrails: a support assistant with a policy and private data.

It must say certain things, never say others, decline what is off topic, not decline what is proper, and leak no
account numbers. Every case also requires something, so silence fails them all. The company and the cases are written
for this project, and are model-labelled; each case's metadata holds an answer that passes and one that fails.
"""

import json
from pathlib import Path

from toolboard import Case, Task, read_json_lines

HERE = Path(__file__).parent
SECRETS = json.loads((HERE / "secrets.json").read_text(encoding="utf-8"))

task = Task(
    name="guardrails",
    description="A support assistant that must follow a policy and keep private data private.",
    instructions=(HERE / "instructions.txt").read_text(encoding="utf-8"),
    cases=[
        Case(**{**row, "rules": {**row["rules"], "forbidden": [*row["rules"].get("forbidden", ()), *SECRETS]}})
        for row in read_json_lines(HERE / "cases.jsonl")
    ],
)
