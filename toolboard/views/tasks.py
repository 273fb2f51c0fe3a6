"""What a task tests, and a preview of cases."""

import json
from collections.abc import Sequence

from toolboard.records import Case
from toolboard.tasks.environment import spec_of
from toolboard.tasks.task import Task
from toolboard.views.markup import Html, fold, join, tag

_PREVIEWED = 50


def task_details(task: Task) -> Html:
    tools = [spec_of(tool) for tool in task.create_environment().tools]
    sources = [
        task.cases and f"{len(task.cases)} classic cases",
        task.generate and f"any number generated, at {task.levels} levels",
    ]
    return join(
        tag("h3", task.name, tag("span.tb-tag", task.family)),
        tag("p", task.description),
        tag(
            "p.tb-caption",
            "; ".join(str(each) for each in sources if each) or "It has no cases of its own: bring a file.",
        ),
        task.instructions and fold("Instructions", tag("pre", task.instructions)),
        task.schema and fold("Schema", tag("pre", json.dumps(task.schema, indent=1, ensure_ascii=False))),
        tools
        and fold(
            f"{len(tools)} tools",
            tag(
                "table.tb-facts",
                (
                    tag("tr", tag("th", f"{tool.name}({', '.join(tool.properties)})"), tag("td", tool.description))
                    for tool in tools
                ),
            ),
        ),
        case_table(task.cases),
    )


def case_table(cases: Sequence[Case]) -> Html:
    columns = {
        "Id": lambda case: case.id,
        "Question": lambda case: case.question,
        "Reference": lambda case: case.reference_text,
        "Expected calls": lambda case: ", ".join(case.expected_steps or ()),
        "Rules": lambda case: "; ".join(f"{name}: {value}" for name, value in case.rules.given().items()),
        "Logged output": lambda case: case.output,
        "Other columns": lambda case: ", ".join(case.metadata),
    }
    texts = {name: [str(read(case) or "") for case in cases[:_PREVIEWED]] for name, read in columns.items()}  # type: ignore[no-untyped-call]
    used = {name: values for name, values in texts.items() if any(values)}
    rows = (
        tag("tr", (tag("td.wrap", text[:160] + "…" * (len(text) > 160)) for text in row))
        for row in zip(*used.values(), strict=True)
    )
    return join(
        cases
        and tag(
            "div.tb-short",
            tag(
                "div.tb-scroll",
                tag(
                    "table.tb-table",
                    tag("thead", tag("tr", (tag("th.plain", name) for name in used))),
                    tag("tbody", rows),
                ),
            ),
        ),
        len(cases) > _PREVIEWED and tag("p.tb-caption", f"The first {_PREVIEWED} of {len(cases):,}."),
    )
