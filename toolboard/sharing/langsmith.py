"""Uploads a run to LangSmith as a dataset and an experiment, with a trace and scores for each episode.

Every id follows from the run, so a second upload finds what the first one made and adds only what is missing.
"""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from langsmith import Client
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError

from toolboard.errors import InputError, ToolboardError, describe
from toolboard.records import Case, Episode
from toolboard.scoring.evaluators import example_of
from toolboard.sharing.images import stripped_url
from toolboard.sharing.redaction import Redactor, redacted, redacted_episodes
from toolboard.store.run import Run
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.images import is_image_header
from toolboard.tasks.case_files.langsmith import connect

_NAMESPACE = uuid.UUID("6f1c1f0e-5b0c-4f55-9d0a-7c2b8f1e4a10")


def publish_langsmith(run: Run) -> str:
    """Returns the experiment's name."""
    if not run.complete:
        raise InputError(f"Run {run.id} is incomplete; finish it with `toolboard resume {run.id}`.")
    # The client only logs a batch of traces that fails, unless it is given somewhere to report it.
    faults: list[Exception] = []
    client = connect(tracing_error_callback=faults.append)
    try:
        return _upload(client, redacted(run), faults)
    except Exception as error:
        raise ToolboardError(f"The upload to LangSmith failed ({describe(error)}); run it again to finish.") from error


def _upload(client: Client, run: Run, faults: list[Exception]) -> str:
    info, redactor = run.info, Redactor(run.folder.info())
    dataset_name = f"toolboard {info.task} {info.cases_hash}"
    try:
        dataset = client.read_dataset(dataset_name=dataset_name)
    except LangSmithNotFoundError:
        dataset = client.create_dataset(dataset_name, description=f"{info.task}: {info.case_set}")
    cases = map(redactor.record, run.folder.cases())
    examples = {case.id: (_id(dataset.id, case.id), *_example(case)) for case in cases}
    present = {example.id for example in client.list_examples(dataset_id=dataset.id)}
    if missing := [
        {"id": key, "inputs": inputs, "reference_outputs": outputs}
        for key, inputs, outputs in examples.values()
        if key not in present
    ]:
        client.create_examples(dataset_id=dataset.id, examples=missing)

    name = f"{info.entrant.model} {run.id}"
    about = {"model": info.entrant.model, "task": info.task, "date": info.created.isoformat(), **info.entrant.given()}
    try:
        project = client.create_project(name, reference_dataset_id=dataset.id, metadata=about)
    except LangSmithConflictError:
        project = client.read_project(project_name=name)

    episodes = {_id(project.id, *episode.key): episode for episode in redacted_episodes(run)}
    keys = list(episodes)
    given = {
        each.id for start in range(0, len(keys), 50) for each in client.list_feedback(run_ids=keys[start : start + 50])
    }
    if not given:  # scores are sent only once every trace is there
        # LangSmith rejects a trace that is over a day old. A second try repeats the first one's times, where it can.
        now, opened = datetime.now(UTC), project.start_time.replace(tzinfo=project.start_time.tzinfo or UTC)
        start = opened if now - opened < timedelta(hours=20) else now
        traces = (
            _trace(key, each, start, examples[each.case_id][0], project.id, about) for key, each in episodes.items()
        )
        client.batch_ingest_runs(create=[span for trace in traces for span in trace])
    if faults:
        raise faults[0]

    for key, episode in episodes.items():
        for score in dict.fromkeys([*episode.scores, *episode.categories]):
            if _id(key, score) not in given:
                client.create_feedback(
                    key,
                    score,
                    score=episode.scores.get(score),
                    value=episode.categories.get(score),
                    comment=episode.explanations.get(score),
                    feedback_id=_id(key, score),
                    session_id=project.id,
                    extend_trace_retention=False,
                    stop_after_attempt=2,
                )
    return name


def _example(case: Case) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its images go as data URLs under `images`, in place of whichever inputs named them."""
    inputs, reference = example_of(case)
    if not case.all_images:
        return inputs, reference
    kept = {key: value for key, value in inputs.items() if not is_image_header(key, Columns())}
    return {**kept, "images": [*map(stripped_url, case.all_images)]}, reference


def _trace(
    key: uuid.UUID, episode: Episode, start: datetime, example: uuid.UUID, project: uuid.UUID, about: dict[str, Any]
) -> list[dict[str, Any]]:
    """The trace is moved to `start`. Its true time is in the metadata."""
    order = f"{start:%Y%m%dT%H%M%S%fZ}{key}"
    shared = {"trace_id": key, "session_id": project}
    spans = [
        {
            **shared,
            "id": key,
            "dotted_order": order,
            "name": f"case {episode.case_id}",
            "run_type": "chain",
            "start_time": start,
            "end_time": start + timedelta(seconds=episode.seconds),
            "inputs": {"question": episode.question},
            "outputs": {
                "output": episode.output,
                "state": episode.state,
                "outcome": episode.outcome,
                "failure": episode.failure,
            },
            "reference_example_id": example,
            "extra": {
                "metadata": {
                    **about,
                    "trial": episode.trial,
                    "started": datetime.fromtimestamp(episode.started, UTC).isoformat(),
                }
            },
        }
    ]
    for step, prompt in zip(episode.steps, episode.prompts, strict=True):
        usage = {"input_tokens": step.prompt_tokens or 0, "output_tokens": step.completion_tokens or 0}
        parts = [
            (
                "model",
                "llm",
                {"prompt": prompt},
                {"text": step.text, "usage_metadata": {**usage, "total_tokens": sum(usage.values())}},
                step.seconds,
            )
        ]
        parts += [(call.name, "tool", call.arguments, {"output": call.observation}, 0) for call in step.calls]
        parts += [("user", "chain", {"answer": step.final or ""}, {"output": step.user}, 0)] if step.user else []
        for name, kind, inputs, outputs, seconds in parts:
            child, start = _id(key, len(spans)), start + timedelta(microseconds=1)
            times = {"start_time": start, "end_time": start + timedelta(seconds=seconds)}
            dotted = f"{order}.{start:%Y%m%dT%H%M%S%fZ}{child}"
            spans.append(
                {
                    **shared,
                    **times,
                    "id": child,
                    "parent_run_id": key,
                    "dotted_order": dotted,
                    "name": name,
                    "run_type": kind,
                    "inputs": inputs,
                    "outputs": outputs,
                }
            )
            start = times["end_time"]
    return spans


def _id(*parts: object) -> uuid.UUID:
    return uuid.uuid5(_NAMESPACE, repr([str(part) for part in parts]))
