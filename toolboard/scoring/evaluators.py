"""Runs evaluators that were written for LangSmith, with that package's own types and rules, and no network."""

import inspect
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from langchain_core.agents import AgentAction
from langsmith import schemas, tracing_context

from toolboard.errors import InputError, describe
from toolboard.records import Case, Episode, ScoreSheet
from toolboard.records.image_marks import has_own_images, unmarked
from toolboard.tasks.langchain_values import unpacked
from toolboard.usercode.awaiting import settled
from toolboard.usercode.references import Reference, name_of
from toolboard.usercode.versions import file_version, object_version


@dataclass(frozen=True)
class Evaluator:
    name: str
    version: str
    runner: Any

    @classmethod
    def load(cls, source: str | Callable[..., Any]) -> "Evaluator":
        """From FILE.py:NAME, a function, or a `RunEvaluator`."""
        from langsmith.evaluation import run_evaluator

        if isinstance(source, str):
            reference = Reference.parse(source)
            function: Any = reference.load()
            name, version = reference.name, file_version(reference.path)
        else:
            function, name, version = source, name_of(source), object_version(source)
        try:
            function = function() if inspect.isclass(function) else function
            return cls(name, version, function if hasattr(function, "evaluate_run") else run_evaluator(function))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The evaluator {name} cannot be called; name its arguments from run, example, inputs, outputs "
                "and reference_outputs."
            ) from error

    def __call__(self, pair: tuple[Case, Episode]) -> ScoreSheet:
        case, episode = pair
        scores: dict[str, float | None] = {}
        better: dict[str, str | float] = {}
        categories, explanations, failed = {}, {}, False
        try:
            for result in self._results(case, episode):
                number = result.value if result.score is None else result.score
                if isinstance(number, int | float) or number is None:
                    scores[result.key] = float(number) if number is not None and math.isfinite(number) else None
                if result.value is not None and not isinstance(result.value, int | float):
                    categories[result.key] = str(result.value)
                explanations[result.key] = result.comment or ""
                better |= _better(result)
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
            better=better,
        )

    def _results(self, case: Case, episode: Episode) -> list[Any]:
        run, example = as_langsmith(case, episode)
        with tracing_context(enabled=False):
            if getattr(self.runner, "is_async", False) and not hasattr(self.runner, "func"):
                answer = settled(self.runner.aevaluate_run(run, example))
            else:
                answer = self.runner.evaluate_run(run, example)
        return list(answer["results"]) if isinstance(answer, dict) else [answer]


def as_langsmith(case: Case, episode: Episode) -> tuple[schemas.Run, schemas.Example]:
    inputs, reference = example_of(case)
    inputs = unmarked(inputs, case.all_images)
    if case.all_images and not has_own_images(case.example_part("inputs")):
        inputs["images"] = [image.pixels() for image in case.all_images]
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
        error=episode.error,
        reference_example_id=example.id,
    )
    if not (episode.outputs or episode.outcome == "raised"):
        return run, example
    # Put in afterwards, as the constructors would make plain dicts of them.
    own = {key: inputs[key] for key in case.example_part("inputs")}
    inputs, reference = _Own.of(own, inputs), _Own.of(case.example_part("outputs"), reference)
    return (
        run.model_copy(update={"inputs": inputs, "outputs": _Own.of(unpacked(episode.outputs), outputs_of(episode))}),
        example.model_copy(update={"inputs": inputs, "outputs": reference}),
    )


class _Own(dict[str, Any]):
    """The user's own keys alone, so that `outputs == reference_outputs` can hold. Ours are there when asked for."""

    ours: dict[str, Any]

    @classmethod
    def of(cls, own: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
        if not own:
            return ours
        made = cls(own)
        made.ours = ours
        return made

    def __missing__(self, key: str) -> Any:
        return self.ours[key]

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else self.ours.get(key, default)


def summary_scores(evaluators: Sequence[Callable[..., Any]], pairs: Sequence[tuple[Case, Episode]]) -> dict[str, float]:
    """From LangSmith's summary evaluators, each of which looks at all the episodes together."""
    runs, examples = map(list, zip(*(as_langsmith(*pair) for pair in pairs), strict=True))
    lists = {
        "runs": runs,
        "examples": examples,
        "inputs": [run.inputs for run in runs],
        "outputs": [run.outputs for run in runs],
        "reference_outputs": [example.outputs for example in examples],
    }
    scores = {}
    for evaluator in evaluators:
        named = {name: lists[name] for name in inspect.signature(evaluator).parameters if name in lists}
        answer = settled(evaluator(**named) if named else evaluator(runs, examples))
        for result in answer.get("results", [answer]) if isinstance(answer, dict) else [answer]:
            fields = {"score": result} if isinstance(result, int | float) else dict(result)
            if isinstance(score := fields.get("score"), int | float) and math.isfinite(score):
                scores[str(fields.get("key") or name_of(evaluator))] = float(score)
    return scores


def _better(result: Any) -> dict[str, str | float]:
    better = (result.metadata or {}).get("better", "higher")
    if better not in ("higher", "lower") and not (type(better) in (int, float) and math.isfinite(better)):
        raise InputError(f'an error: "better" is {better!r}, and must be "higher", "lower" or the ideal value')
    return {} if better == "higher" else {result.key: better}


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
        **({"dialogue": episode.dialogue} if episode.has_user else {}),
        **unpacked(episode.outputs),
    }
