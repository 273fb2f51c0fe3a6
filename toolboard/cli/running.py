"""`run`, `resume` and `rescore`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from toolboard.cli.terminal import JsonOption, RayOption, ResultsOption, RunArgument
from toolboard.errors import InputError
from toolboard.files import read_text

Texts = list[str] | None
Numbers = list[int] | None


def _option(panel: str, text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Evaluators = Annotated[
    Texts, _option("Grading", "A LangSmith-style evaluator. Repeats.", "--evaluator", metavar="FILE.py:NAME")
]
Judge = Annotated[str | None, _option("Grading", "A model that judges, in a second pass.", metavar="MODEL")]
JudgeEndpoint = Annotated[str | None, _option("Grading", "The judge's server.", metavar="URL")]
Criteria = Annotated[
    Texts, _option("Grading", "A preset or your own words. Repeats. Default: correctness.", "--criterion")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print the live log.")]


def run(
    model: Annotated[Texts, _option("Entrant", "A preset, Hub id or folder. Repeats.", "-m", "--model")] = None,
    endpoint: Annotated[str | None, _option("Entrant", "An OpenAI-compatible server.", metavar="URL")] = None,
    precision: Annotated[Texts, _option("Entrant", "auto, fp32, bf16, fp16, int8 or nf4. Repeats.")] = None,
    strategy: Annotated[Texts, _option("Entrant", "react (default), native or langchain. Repeats.")] = None,
    agent: Annotated[str | None, _option("Entrant", "Your own LangChain agent.", metavar="FILE.py:FACTORY")] = None,
    shots: Annotated[Numbers, _option("Entrant", "Worked examples. Repeats. Default: 3.")] = None,
    system_prompt: Annotated[
        list[Path] | None, _option("Entrant", "A file that replaces the instructions. Repeats.")
    ] = None,
    system_text: Annotated[Texts, _option("Entrant", "The same, as text. {instructions} is the task's own.")] = None,
    constrained: Annotated[bool, _option("Entrant", "Hold replies to the tools and schemas.", "--constrained")] = False,
    thinking: Annotated[str | None, _option("Entrant", "A reasoning budget in tokens.", metavar="N|off")] = None,
    temperature: Annotated[float | None, _option("Entrant", "Default: 0, or 0.7 with trials.")] = None,
    max_tokens: Annotated[int | None, _option("Entrant", "For each reply. Default: 512.")] = None,
    max_steps: Annotated[int | None, _option("Entrant", "Default: grows with the case.")] = None,
    trust_remote_code: Annotated[
        bool, _option("Entrant", "Let these models run their own code.", "--trust-remote-code")
    ] = False,
    task: Annotated[Texts, _option("Cases", "A task's name or file. Repeats.", "-t", "--task")] = None,
    split: Annotated[str | None, _option("Cases", "classic or generated.")] = None,
    cases: Annotated[str | None, _option("Cases", "Your own cases: a file, or langsmith:NAME.", metavar="FILE")] = None,
    limit: Annotated[int | None, _option("Cases", "How many cases, spread over difficulty.")] = None,
    seed: Annotated[int | None, _option("Cases", "For generated cases and for sampling. Default: 0.")] = None,
    trials: Annotated[int | None, _option("Cases", "Attempts at each case.")] = None,
    output_schema: Annotated[
        str | None, _option("Cases", "To extract into: FILE.json or FILE.py:MODEL.", "--schema")
    ] = None,
    lists: Annotated[str | None, _option("Cases", "any or all: how much of a list of answers is needed.")] = None,
    columns: Annotated[Texts, _option("Cases", "What a column is for.", "--column", metavar="ROLE=HEADER")] = None,
    grader: Annotated[str | None, _option("Grading", "auto, or rules, which needs no model.")] = None,
    documents: Annotated[Texts, _option("Retrieval", "Your own documents. Repeats.", metavar="PATH")] = None,
    retrieval: Annotated[
        Texts, _option("Retrieval", "chunks, multi-vector, long-context, agentic or closed-book. Repeats.")
    ] = None,
    chunk_size: Annotated[Numbers, _option("Retrieval", "In characters. Repeats. Default: 500.")] = None,
    chunk_overlap: Annotated[Numbers, _option("Retrieval", "In characters. Repeats. Default: 50.")] = None,
    k: Annotated[Numbers, _option("Retrieval", "Passages to retrieve. Repeats. Default: 3.", "--k", "-k")] = None,
    embedder: Annotated[Texts, _option("Retrieval", "A sentence-transformers model. Repeats.")] = None,
    evaluators: Evaluators = None,
    judge: Judge = None,
    judge_endpoint: JudgeEndpoint = None,
    criteria: Criteria = None,
    concurrency: Annotated[int | None, typer.Option(help="Episodes side by side.")] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Let LangChain send traces to LangSmith.")] = False,
    ray: RayOption = None,
    verbose: Verbose = False,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Run models on tasks. Every combination of the repeated options runs."""
    given = dict(locals())
    from toolboard.cli.progress import follow
    from toolboard.planning.sweeps import plan_sweep
    from toolboard.records import Settings

    if thinking not in (None, "off") and not str(thinking).isdecimal():
        raise InputError("--thinking takes a number of tokens, or off.")
    given["thinking"] = 0 if thinking == "off" else thinking
    given["system_prompt"] = [*map(read_text, system_prompt or ()), *(system_text or ())]
    follow(plan_sweep({key: given[key] for key in Settings.model_fields}), results, as_json, verbose, ray)


def resume(
    run_id: RunArgument,
    ray: RayOption = None,
    verbose: Verbose = False,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Finish a run: play the episodes that are missing or unscored."""
    from toolboard.cli.progress import follow, report
    from toolboard.planning.sweeps import plan_resume
    from toolboard.store.results import Results

    found = Results(results).find(run_id)
    if found.complete:
        report(found, as_json)
    else:
        follow([plan_resume(found)], results, as_json, verbose, ray)


def rescore(
    run_id: RunArgument,
    evaluators: Evaluators = None,
    judge: Judge = None,
    judge_endpoint: JudgeEndpoint = None,
    criteria: Criteria = None,
    as_json: JsonOption = False,
    results: ResultsOption = None,
) -> None:
    """Apply evaluators or a judge to a run's saved episodes, without loading its model."""
    from toolboard.cli.progress import follow
    from toolboard.planning.grading import plan_rescoring
    from toolboard.store.results import Results

    follow(
        [plan_rescoring(Results(results).find(run_id), evaluators, judge, judge_endpoint, criteria)], results, as_json
    )
