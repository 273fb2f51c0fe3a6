"""The scores of one episode. A metric that does not apply to a case is left out, not scored 0."""

import json
from collections import Counter

from toolboard.errors import InputError
from toolboard.records import Case, Episode, Score
from toolboard.scoring.answers import grade_answer
from toolboard.scoring.failures import diagnose, show_call
from toolboard.scoring.routes import Route, compare_route, same_value
from toolboard.tasks.task import Task


def score_episode(task: Task, case: Case, episode: Episode) -> Episode:
    route = compare_route(case, episode, task.same_call)
    verdict = task.grade(case, episode) if task.grade else _default_grade(case, episode)
    correct = verdict if isinstance(verdict, Score) else Score(value=verdict)
    if correct.value not in (0, 1):
        raise InputError(f"The grader of {task.name} returned {correct.value!r}; it must say right or wrong.")
    failure = None
    if not correct.value:
        failure = diagnose(case, episode, route)
        reason = "" if correct.failure else failure.reason
        correct = correct.model_copy(update={"explanation": "; ".join(filter(None, [correct.explanation, reason]))})
    scores = {"correct": correct, **_state(case, episode), **_route(case, episode, route), **_format(episode)}
    return episode.model_copy(
        update={
            "scores": {name: score.value for name, score in scores.items()},
            "explanations": {name: score.explanation for name, score in scores.items()},
            "failure": failure and (correct.failure or failure.label),
            "failure_step": failure and failure.step,
        }
    )


def check_gradable(task: Task, case: Case) -> None:
    if task.grade is None and case.state is None and case.reference in (None, ""):
        raise InputError(f"Case {case.id} of {task.name} cannot be graded; give it a reference or a state.")


def _default_grade(case: Case, episode: Episode) -> Score:
    """The answer and the state must each be right, where the case gives one."""
    checks = list(_state(case, episode).values())
    if case.reference is not None:
        checks.append(grade_answer(episode.output, case.reference))
    return Score(value=all(each.value for each in checks), explanation="; ".join(each.explanation for each in checks))


def _state(case: Case, episode: Episode) -> dict[str, Score]:
    if case.state is None:
        return {}
    right = same_value(case.state, episode.state)
    ended, expected = (json.dumps(state, ensure_ascii=False)[:200] for state in (episode.state, case.state))
    return {"state": Score(value=right, explanation=f"ended with {ended}" + ("" if right else f", expected {expected}"))}


def _route(case: Case, episode: Episode, route: Route) -> dict[str, Score]:
    if case.expected_steps is None:
        return {}
    made, expected = [call.name for call in episode.calls], case.expected_steps
    same = made == expected if case.order_matters else Counter(made) == Counter(expected)
    listed = f"called {_names(made)}"
    order = "" if case.order_matters else " in any order"
    scores = {"trajectory": Score(value=same, explanation=listed if same else f"{listed}, expected {_names(expected)}{order}")}
    if expected:
        scores["step_ratio"] = Score(
            value=len(made) / len(expected), explanation=f"calls: {len(made)} made, {len(expected)} expected"
        )
    if case.solution:
        done, total = len(case.solution) - len(route.missing), len(case.solution)
        missed = f"; first missed {show_call(route.missing[0])}" if route.missing else ""
        scores["progress"] = Score(value=done / total, explanation=f"made {done} of {total} reference calls{missed}")
    return scores


def _format(episode: Episode) -> dict[str, Score]:
    # A prompt that did not fit drew no reply.
    replies = [step for step in episode.steps if step.text or step.calls or step.fault]
    if not replies:
        return {}
    read = sum(step.fault not in ("unreadable_reply", "cut_off") for step in replies)
    repairs = [step.repairs for step in replies if step.repairs]
    kinds = ", ".join(dict.fromkeys(repair for each in repairs for repair in each))
    return {
        "format": Score(value=read / len(replies), explanation=f"{read} of {len(replies)} replies could be read"),
        "repaired": Score(value=len(repairs) / len(replies), explanation=kinds or "no reply needed a repair"),
    }


def _names(names: list[str]) -> str:
    return ", ".join(names[:20]) + "…" * (len(names) > 20) or "nothing"
