"""Runs evaluators that were written for LangSmith, with that package's own types and rules, and no network."""

import asyncio
import inspect
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from langchain_core.agents import AgentAction
from langsmith import schemas, tracing_context

from toolboard.errors import InputError, describe
from toolboard.files import import_function, read_text, source_of
from toolboard.records import Case, Episode, ScoreSheet, fingerprint


@dataclass(frozen=True)
class Evaluator:
    name: str
    version: str
    runner: Any

    @classmethod
    def load(cls, source: str | Callable[..., Any]) -> "Evaluator":
        """From FILE.py:NAME, a function, or a `RunEvaluator`."""
        from langsmith.evaluation import run_evaluator

        function: Any = import_function(source) if isinstance(source, str) else source
        code = read_text(Path(source.rpartition(":")[0])) if isinstance(source, str) else source_of(function)
        name = source.rpartition(":")[2] if isinstance(source, str) else name_of(function)
        try:
            function = function() if inspect.isclass(function) else function
            return cls(
                name, fingerprint(code), function if hasattr(function, "evaluate_run") else run_evaluator(function)
            )
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The evaluator {name} cannot be called; name its arguments from run, example, inputs, outputs "
                "and reference_outputs."
            ) from error

    def __call__(self, pair: tuple[Case, Episode]) -> ScoreSheet:
        case, episode = pair
        scores: dict[str, float | None] = {}
        categories, explanations, failed = {}, {}, False
        try:
            for result in self._results(case, episode):
                number = result.value if result.score is None else result.score
                if isinstance(number, int | float) or number is None:
                    scores[result.key] = float(number) if number is not None and math.isfinite(number) else None
                if result.value is not None and not isinstance(result.value, int | float):
                    categories[result.key] = str(result.value)
                explanations[result.key] = result.comment or ""
        except (Exception, SystemExit) as error:
            scores, categories, failed = {self.name: None}, {}, True
            explanations = {self.name: f"The evaluator raised {describe(error)}"}
        return ScoreSheet(
            case_id=episode.case_id,
            trial=episode.trial,
            source=self.name,
            version=self.version,
            scores=scores,
            categories=categories,
            explanations=explanations,
            failed=failed,
        )

    def _results(self, case: Case, episode: Episode) -> list[Any]:
        inputs, reference = example_of(case)
        example = schemas.Example(id=uuid.uuid4(), inputs=inputs, outputs=reference, metadata=case.metadata)
        run = schemas.Run(
            id=(run_id := uuid.uuid4()),
            trace_id=run_id,
            name="episode",
            run_type="chain",
            start_time=datetime.fromtimestamp(episode.started, UTC),
            end_time=datetime.fromtimestamp(episode.started + episode.seconds, UTC),
            inputs=inputs,
            outputs=outputs_of(episode),
            reference_example_id=example.id,
        )
        with tracing_context(enabled=False):
            if getattr(self.runner, "is_async", False) and not hasattr(self.runner, "func"):
                answer = asyncio.run(self.runner.aevaluate_run(run, example))
            else:
                answer = self.runner.evaluate_run(run, example)
        return list(answer["results"]) if isinstance(answer, dict) else [answer]


def name_of(function: object) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__))


def example_of(case: Case) -> tuple[dict[str, Any], dict[str, Any]]:
    """A case's `inputs` and `reference_outputs`. Those from a LangSmith export keep their own keys as well."""
    extra: dict[str, Any] = dict(case.metadata)
    kept = {key: extra.pop(key) for key in ("inputs", "outputs") if isinstance(extra.get(key), dict)}
    fields = case.model_dump(mode="json", exclude={"question", "metadata", "output"})
    reference = {**extra, **fields, "answer": case.reference, **kept.get("outputs", {})}
    return {"question": case.question, **kept.get("inputs", {})}, reference


def outputs_of(episode: Episode) -> dict[str, Any]:
    return {
        "output": episode.output or "",
        "answer": episode.output or "",
        "question": episode.question,
        "intermediate_steps": [
            (AgentAction(call.name, call.arguments, step.text), call.observation)
            for step in episode.steps
            for call in step.calls
        ],
        "state": episode.state,
        "context": [passage.text for passage in episode.context],
    }
