"""Applies a task's scorer to an episode, and records which scorer and which answer key that was."""

from toolboard.records import Case, Episode, Grader, StoredScorer
from toolboard.records.identity import key_hash
from toolboard.scoring.episodes import score_episode
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.tasks.task import Task
from toolboard.tasks.versions import grading_version


def scorer_of(task: Task, grader: Grader) -> TaskScorer:
    return TaskScorer(task.family, task.schema, task.grade, task.same_call, grading_version(task), grader)


def as_stored(scorer: TaskScorer) -> StoredScorer:
    return StoredScorer(code=scorer.code, output_schema=scorer.schema)


def graded_by(scorer: TaskScorer, case: Case) -> str:
    return f"{scorer.version(case)}/{key_hash(case)}"


def graded(scorer: TaskScorer, case: Case, episode: Episode) -> Episode:
    """The episode with that scorer's scores, in place of any others. Raises whatever a task's own grader raises."""
    played = episode.model_copy(
        update={"scores": {}, "explanations": {}, "failure": None, "failure_step": None, "close_call": False}
    )
    if episode.has_no_known_answer:
        return played.model_copy(update={"graded_by": graded_by(scorer, case)})
    scored = score_episode(scorer, case, played)
    if episode.outcome == "raised" and "correct" in scored.scores:
        scored = _as_failed(scored)
    return scored.model_copy(update={"graded_by": graded_by(scorer, case)})


def _as_failed(episode: Episode) -> Episode:
    """It fails even a case that silence would pass."""
    return episode.model_copy(
        update={
            "scores": episode.scores | {"correct": 0.0},
            "explanations": episode.explanations | {"correct": episode.error or ""},
            "failure": "raised",
        }
    )
