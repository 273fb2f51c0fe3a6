"""Worked examples from the cases that are set aside to learn from, as files that `--examples` reads."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolboard.files import write_output
from toolboard.planning.plan import Plan
from toolboard.records import Case, Episode
from toolboard.records.messages import with_image_parts
from toolboard.targets.passages import with_passages
from toolboard.tuning.candidates import Candidate, examples


def from_keys(plan: Plan, cases: Sequence[Case], folder: Path) -> Candidate | None:
    """Costs no episode. With tools a case must have its solution, and with documents it lacks its passages."""
    rows = [
        _row(case, case.reference_text, solution=[call.given() for call in case.solution or ()])
        for case in cases
        if not case.user_side and (case.solution if plan.has_tools else case.reference_text)
    ]
    fits = rows and not plan.variant and not plan.task.user
    return _written(rows, folder / "answered-examples.jsonl", "examples from the cases") if fits else None


def from_episodes(plan: Plan, solved: Sequence[tuple[Case, Episode]], folder: Path) -> Candidate | None:
    """From right episodes with no misstep. Those with the most calls come first, as they show the most."""
    rows = []
    for case, episode in sorted(solved, key=lambda pair: -len(pair[1].calls)):
        is_clean = all(call.ok for call in episode.calls) and not any(step.fault for step in episode.steps)
        if not is_clean or episode.has_user or not (episode.output or episode.calls):
            continue
        if plan.variant:
            asked = with_passages(case.question, episode.context)
            rows.append(_row(Case(question=asked), episode.output or ""))
            continue
        thoughts = [step.thought if place == 0 else "" for step in episode.steps for place, _ in enumerate(step.calls)]
        thoughts.append("" if episode.steps[-1].calls else episode.steps[-1].thought)
        solution = [{"name": call.name, "arguments": call.arguments} for call in episode.calls]
        rows.append(_row(case, episode.output or "", solution=solution, thoughts=thoughts if all(thoughts) else []))
    return _written(rows, folder / "own-examples.jsonl", "its own examples") if rows else None


def _row(case: Case, answer: str, **solved: Any) -> dict[str, Any]:
    is_plain = not (case.messages or case.images)
    asked = {"question": case.question} if is_plain else {"messages": [*map(with_image_parts, case.conversation)]}
    row = {
        **asked,
        "tools": case.given().get("tools"),
        "reference": [answer] if re.search(r"[\n|;]", answer) else answer,  # a list of one is never split
        **solved,
        "metadata": case.metadata if solved.get("solution") else None,
    }
    return {name: value for name, value in row.items() if value}


def _written(rows: list[dict[str, Any]], file: Path, name: str) -> Candidate:
    """One of each answer comes first, as a small model repeats an answer that it is shown twice."""
    seen: Counter[str] = Counter()
    turns = []
    for row in rows:
        seen[answer := str(row.get("reference"))] += 1
        turns.append(seen[answer])
    ordered = [rows[place] for place in sorted(range(len(rows)), key=turns.__getitem__)]
    write_output(file, "".join(json.dumps(row) + "\n" for row in ordered))
    return examples(file, len(rows), name)
