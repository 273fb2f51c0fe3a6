"""What a task tests, and a preview of cases."""

import json
from collections.abc import Sequence

from toolboard.planning.preview import Preview, case_columns, said, shortened
from toolboard.records import Case
from toolboard.tasks.environment import spec_of
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import tools_of
from toolboard.text import counted
from toolboard.views.markup import Html, fold, join, notices, tag
from toolboard.views.pictures import pictures

_PREVIEWED = 50


def task_details(task: Task) -> Html:
    tools = [spec_of(tool) for tool in tools_of(task)]
    sources = [
        task.cases and counted(len(task.cases), "classic case"),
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
            counted(len(tools), "tool"),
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


def preview_details(preview: Preview, warnings: Sequence[str]) -> Html:
    used = (tag("tr", tag("th", name[:40]), tag("td", f"read as: {role}")) for name, role in preview.used.items())
    turns = (
        tag(
            "div.tb-line",
            tag("span", turn["role"].capitalize()),
            tag("div", pictures(turn.get("images", ())), shortened(said(turn), 4000)),
        )
        for turn in preview.messages[-_PREVIEWED:]
    )
    return join(
        tag("h3", f"{counted(len(preview.cases))} read from {preview.label}"),
        notices(warnings, "warning"),
        tag(
            "div.tb-columns",
            tag(
                "div",
                tag("h4", "Columns"),
                tag("table.tb-facts", used),
                tag("p", f"Ignored: {', '.join(preview.ignored) or 'none'}"),
                tag("h4", "How answers are graded"),
                (tag("p", way) for way in preview.grading),
            ),
            tag(
                "div",
                tag("h4", "What the model sees of the first case"),
                turns,
                tag(
                    "p.tb-caption",
                    preview.added if preview.messages else "No model runs: the file's outputs are graded.",
                ),
            ),
        ),
        tag("h4", "Cases"),
        case_table(preview.cases, preview.graded),
    )


def case_table(cases: Sequence[Case], graded: Sequence[str] = ()) -> Html:
    texts = case_columns(cases[:_PREVIEWED], graded)
    columns = {name: [shortened(text, 160) for text in cells] for name, cells in texts.items()}
    if "Images" in columns:
        columns["Images"] = [pictures(case.all_images, "small") for case in cases[:_PREVIEWED]]
    rows = (tag("tr", (tag("td.wrap", cell) for cell in row)) for row in zip(*columns.values(), strict=True))
    return join(
        cases
        and tag(
            "div.tb-short",
            tag(
                "div.tb-scroll",
                tag(
                    "table.tb-table",
                    tag("thead", tag("tr", (tag("th.plain", name) for name in columns))),
                    tag("tbody", rows),
                ),
            ),
        ),
        len(cases) > _PREVIEWED and tag("p.tb-caption", f"The first {_PREVIEWED} of {len(cases):,}."),
    )
