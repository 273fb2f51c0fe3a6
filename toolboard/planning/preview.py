"""What a run would do with a file of cases. It is drawn from the run's own plan, so it refuses what the run would."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

from toolboard.llm.chat import Message
from toolboard.planning.mcp import notes_on_servers
from toolboard.planning.plan import Plan
from toolboard.planning.settings import make_settings
from toolboard.planning.subjects import Subject, cases_of, unread_state
from toolboard.planning.sweeps import plan_sweep
from toolboard.rag.pages import list_pages
from toolboard.records import Case, ToolCall, as_text
from toolboard.scoring.episodes import how_graded
from toolboard.scoring.failures import show_call
from toolboard.targets.briefing import brief
from toolboard.targets.native import conversation
from toolboard.targets.passages import opening
from toolboard.tasks.task import Task
from toolboard.text import counted, excerpt, words

ANY_MODEL = "any/model"
"""Stands in where the preview is of what any model would be asked."""
LONG_REFERENCE = 40
"""Words. A longer reference is one good answer of many."""

_BARRED = re.compile(r"[^|\n]{1,80}(?:\|[^|\n]{1,80})+")
_ROLES = {
    "answers": "other right answers",
    "retrieved": "retrieved context",
    "variable": "shown under its name",
    "field": "a field to extract",
    "rivals": "wrong answers",
    "pages": "right page",
    "document": "right page's file",
}


@dataclass(frozen=True)
class Preview:
    label: str
    cases: Sequence[Case]
    graded: list[str]
    """How each case will be graded."""
    used: dict[str, str]
    """What each column that is used is for."""
    ignored: list[str]
    messages: list[Message]
    """What the model is shown of the first case. Empty for a log."""
    added: str
    """What the run adds to those messages."""
    warnings: list[str]

    @property
    def grading(self) -> list[str]:
        return [f"{counted(count)}: {way}" for way, count in Counter(self.graded).most_common()]


def preview_run(options: Mapping[str, Any]) -> Preview:
    """`options` are a run's, with `cases`. Of a sweep, every run is checked and the first is shown."""
    plan = plan_sweep(options)[0]
    cases, reading = plan.cases.cases, plan.cases.reading
    notes = notes_on_servers(plan.task, cases, plan.settings.concurrency)
    notes += plan.check_documents()
    text = _read_documents(plan, notes) if _reads_text(plan) else None
    is_log = not options.get("model") and not options.get("target")
    return Preview(
        label=plan.cases.label,
        cases=cases,
        graded=[how_graded(plan.subject.scorer, case) or "by the judge or the evaluators" for case in cases],
        used={key: _ROLES.get(role, role.replace("_", " ")) for key, role in (reading.used if reading else {}).items()},
        ignored=reading.ignored if reading else [],
        messages=[] if is_log else cases[0].conversation if options.get("target") else _first_prompt(plan),
        added=_added(plan),
        warnings=[*case_warnings(plan, text), *notes],
    )


def preview_cases(task: Task, options: Mapping[str, Any]) -> Sequence[Case]:
    """The cases that a run with these settings would get."""
    settings = make_settings({**options, "model": ANY_MODEL})
    task = Subject.of(task, settings).task
    return cases_of(task, settings).cases


def case_warnings(plan: Plan, documents: str | None = None) -> list[str]:
    """About a user's own cases, for the preview and for the run's notes. `documents` are their words, if read."""
    if not (reading := plan.cases.reading):
        return []
    cases, warnings = plan.cases.cases, list(reading.warnings)
    long = [case for case in cases if isinstance(case.reference, str) and len(case.reference.split()) > LONG_REFERENCE]
    if long and not plan.grading and not plan.task.grade:
        warnings.append(
            f"A reference of over {LONG_REFERENCE} words ({_which(long)}) is one good answer of many, so others may "
            "be marked wrong. A judge suits such cases better."
        )
    warnings += filter(None, [unread_state(plan.task, plan.settings, cases)])
    if barred := [case for case in cases if isinstance(case.reference, str) and _BARRED.fullmatch(case.reference)]:
        warnings.append(
            f"A reference with | in it ({_which(barred)}) is read as one answer. If it lists several, say so with "
            "--lists any or --lists all."
        )
    if _reads_text(plan) and any(case.evidence for case in cases):
        text = _read_documents(plan, []) if documents is None else documents
        quotes = {quote for case in cases for quote in case.evidence}
        lost = {quote for quote in quotes if words(quote) and f" {words(quote)} " not in text}
        if unfounded := [case for case in cases if lost.intersection(case.evidence)]:
            first = next(quote for quote in unfounded[0].evidence if quote in lost)
            warnings.append(
                f"Evidence is in no document ({_which(unfounded)}), as with {excerpt(first)}, so it can never be "
                "retrieved. Quote the documents word for word."
            )
    return warnings


def case_columns(cases: Sequence[Case], graded: Sequence[str] = ()) -> dict[str, list[str]]:
    """A table of cases, by heading, without the columns that none of them fills."""
    columns = {
        "Id": [case.id for case in cases],
        "Earlier turns": [", ".join(turn["role"] for turn in case.conversation[:-1]) for case in cases],
        "Images": [", ".join(image.name or image.file_name for image in case.all_images) for case in cases],
        "Question": [case.question for case in cases],
        "Later turns": [" | ".join(case.turns) for case in cases],
        "User's goal": [" ".join([case.user_goal or "", *case.user_facts]).strip() for case in cases],
        "Reference": [case.reference_text for case in cases],
        "Also right": [" | ".join(map(as_text, case.answers)) for case in cases],
        "Wrong": [" | ".join(case.rivals) for case in cases],
        "Expected calls": [
            ", ".join(map(show_call, case.solution or ()) if case.solution else case.expected_steps or ())
            for case in cases
        ],
        "State": ["" if case.state is None else as_text(case.state) for case in cases],
        "Rules": ["; ".join(f"{name}: {value}" for name, value in case.rules.given().items()) for case in cases],
        "Evidence": [" | ".join(case.evidence) for case in cases],
        "Right page": [" | ".join(case.pages) for case in cases],
        "Logged output": [case.output or "" for case in cases],
        "Graded": list(graded[: len(cases)]),
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def said(turn: Message) -> str:
    calls = [show_call(ToolCall(**call["function"])) for call in turn.get("tool_calls", ())]
    return "\n".join(filter(None, [turn["content"], *calls]))


def shortened(text: str, length: int) -> str:
    """Cut in the middle, as a question comes after its passage."""
    return text if len(text) <= length else f"{text[: length // 3]} … {text[-2 * length // 3 :]}"


def _reads_text(plan: Plan) -> bool:
    return bool(plan.corpus and plan.variant and plan.variant.mode != "closed-book" and not plan.variant.shows_pages)


def _read_documents(plan: Plan, notes: list[str]) -> str:
    """Their words, with each block on a line. Refuses a document that the run would."""
    from toolboard.rag.chunks import whole_text

    assert plan.corpus
    blocks, found = plan.corpus.read(lambda progress: None)
    notes += [*plan.corpus.notes, *found]
    return "\n".join(f" {words(whole_text(block))} " for block in blocks)


def _first_prompt(plan: Plan) -> list[Message]:
    cases = plan.cases.cases
    briefing = brief(plan.task, plan.describe().entrant, plan.variant, Event(), file=plan.examples).for_case(cases[0])
    system = [{"role": "system", "content": briefing.instructions}] if briefing.instructions else []
    return system + conversation(briefing, opening(cases[0], plan.variant))


def _added(plan: Plan) -> str:
    if tools := plan.cases.cases[0].tools:
        return f"Its tools are offered too: {', '.join(tool.name for tool in tools)}."
    if plan.corpus and (variant := plan.variant) and variant.shows_pages:
        count = len(list_pages(plan.corpus))
        which = f"The {min(variant.k, count)} nearest of {count:,} pages" if variant.searches else "Its right pages"
        return f"{which} are added as images ({variant.label}), so the model must be able to see."
    if plan.variant and plan.variant.mode != "closed-book":
        return "Passages from the documents are added as it runs."
    return "The task's tools are offered too." if plan.task.family == "tool use" else ""


def _which(cases: Sequence[Case]) -> str:
    if len(cases) == 1:
        return f"case {cases[0].id}"
    more = f" and {len(cases) - 3:,} more" if len(cases) > 3 else ""
    return f"cases {', '.join(case.id for case in cases[:3])}{more}"
