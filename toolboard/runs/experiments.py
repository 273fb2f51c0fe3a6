"""`evaluate`, in the shape that LangSmith gives it. The experiment is a run like any other."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from langsmith.evaluation import EvaluationResult

from toolboard.errors import InputError
from toolboard.records import Case
from toolboard.runs.api import load, run
from toolboard.scoring.evaluators import as_langsmith, summary_scores
from toolboard.store.run import Run
from toolboard.tasks.task import Task

_ONLY_FOR_THE_SERVICE = {"client", "upload_results", "upload_runs", "blocking"}


class Experiment(Run):
    """A run that also has a row for each episode, as LangSmith's results do."""

    @property
    def experiment_name(self) -> str:
        return self.info.entrant.name or self.info.entrant.model

    def __iter__(self) -> Iterator[dict[str, Any]]:
        cases = {case.id: case for case in self.folder.cases()}
        for episode in self.episodes():
            traced, example = as_langsmith(cases[episode.case_id], episode)
            results = [
                EvaluationResult(
                    key=name,
                    score=episode.scores.get(name),
                    value=episode.categories.get(name),
                    comment=episode.explanations.get(name),
                )
                for name in episode.scores | episode.categories
            ]
            yield {"run": traced, "example": example, "evaluation_results": {"results": results}}

    def __len__(self) -> int:
        return len(self.summary.case_ids) + self.summary.unscored


def evaluate(
    target: Any,
    data: str | Path | Iterable[Any] | None = None,
    evaluators: Sequence[Any] | None = None,
    *,
    name: str | None = None,
    task: str | Path | Task = "qa",
    results: str | Path | None = None,
    summary_evaluators: Sequence[Any] | None = None,
    experiment_prefix: str | None = None,
    max_concurrency: int | None = None,
    num_repetitions: int | None = None,
    description: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Experiment:
    """Tests a function, a LangChain Runnable, FILE.py:FUNCTION or a URL, and returns when it is done.

    The target gets each case's `inputs`, and may be async. `data` is a file of cases, or a list of dicts, either flat
    or with `inputs` and `outputs`. Without it, the task's own cases are used. Other settings are those of `run`.
    """
    if isinstance(target, list | tuple):
        raise InputError("evaluate takes one target; call it once for each.")
    given = {
        "name": name or experiment_prefix,
        "concurrency": max_concurrency or None,
        "trials": num_repetitions,
        **{key: value for key, value in settings.items() if key not in _ONLY_FOR_THE_SERVICE},
    }
    done = run(None, task, results=results, target=target, cases=_cases(data), evaluators=evaluators, **given)
    if summary_evaluators or description or metadata:
        cases = {case.id: case for case in done.folder.cases()}
        scores = summary_scores(summary_evaluators or (), [(cases[each.case_id], each) for each in done.episodes()])
        notes = [description, *(f"{key}: {value}" for key, value in (metadata or {}).items())]
        done.folder.update_info(summary_scores=scores, notes=[*done.folder.info().notes, *filter(None, notes)])
        done = load(done.id, results=results)
    return Experiment(**{field.name: getattr(done, field.name) for field in fields(done)})


def _cases(data: Any) -> str | Path | list[dict[str, Any] | Case] | None:
    if data is None or isinstance(data, Path):
        return data
    if isinstance(data, str):
        is_dataset = not (Path(data).suffix or Path(data).exists() or data.startswith("langsmith:"))
        return f"langsmith:{data}" if is_dataset and os.environ.get("LANGSMITH_API_KEY") else data
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise InputError("The data must be a file of cases, or a list of dicts.")
    rows = [_row(each) for each in (data.to_dict("records") if hasattr(data, "columns") else data)]  # type: ignore[attr-defined]
    if not rows:
        raise InputError("The data holds no cases.")
    return rows


def _row(example: Any) -> dict[str, Any] | Case:
    if isinstance(example, Case | dict):
        return example
    if hasattr(example, "inputs"):  # LangSmith's `Example`
        return {"inputs": example.inputs or {}, "outputs": example.outputs or {}, "metadata": example.metadata or {}}
    raise InputError(f"Each case in the data must be a dict or a Case, and one is a {type(example).__name__}.")
