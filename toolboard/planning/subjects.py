"""What a run is about: its task with any schema and documents that the user brought, its versions, and its cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.planning.documents import corpus_of
from toolboard.planning.mcp import check_cases, with_servers
from toolboard.rag.documents import Corpus
from toolboard.records import Case, Mode, Settings, fingerprint
from toolboard.records.identity import case_hashes, label_name, material_hash
from toolboard.scoring.episodes import is_gradable
from toolboard.scoring.grading import scorer_of
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.format_1 import BUILT_IN
from toolboard.store.regrading import grader_of
from toolboard.tasks.case_files import read_rows
from toolboard.tasks.registry import registry
from toolboard.tasks.released import as_first_released, examples_hash
from toolboard.tasks.schemas import read_schema
from toolboard.tasks.selection import CaseSet, player_of, select_cases, spread
from toolboard.tasks.task import Task, with_ids
from toolboard.tasks.toolbox import ToolFault, tools_of
from toolboard.tasks.versions import EXAMPLES_HASHED, former_version, play_version, with_servers_as_they_are


@dataclass(frozen=True)
class Subject:
    task: Task
    version: str
    former_version: str
    corpus: Corpus | None
    scorer: TaskScorer
    default_mode: Mode = "chunks"

    @classmethod
    def of(cls, task: Task, settings: Settings) -> "Subject":
        task = with_servers_as_they_are(task)
        try:
            version = play_version(task)
            former = "" if settings.task in registry else former_version(task)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"The tools or the cases of {task.name} could not be made ({describe(error)}).") from error
        twin = registry.get(task.name) if settings.task not in registry else None
        if twin and (version, examples_hash(task)) != (play_version(twin), examples_hash(twin)):
            raise InputError(f"A built-in task is already called {task.name}; give yours another name.")
        if settings.output_schema or settings.documents:
            if task.family == "tool use" or task.grade or not settings.cases:
                raise InputError(
                    "Your own schema or documents need a task with no tools, such as qa, and a file of cases; "
                    "give that file with --cases."
                )
            schema = read_schema(settings.output_schema) if settings.output_schema else None
            task = replace(
                task, output_schema=schema, documents=settings.documents, generate=None, examples=(), instructions=""
            )
        if task.documents and task.schema:
            raise InputError("A task takes documents or a schema, not both.")
        if (served := with_servers(task, settings)) is not task:
            task, version = served, fingerprint([version, play_version(served)])
        corpus, default_mode = corpus_of(task, settings)
        return cls(task, version, former, corpus, scorer_of(task, grader_of(settings)), default_mode)

    @property
    def material(self) -> str:
        return material_hash(self.task.schema, self.corpus.hash if self.corpus else None)

    @property
    def examples(self) -> list[str]:
        """Those that a run in format 1 was shown."""
        return [fingerprint(case.asks) for case in as_first_released(self.task).worked_examples(EXAMPLES_HASHED)]

    def had_version(self, version: str) -> bool:
        """In this format, or in the first."""
        return version in (self.version, self.former_version) or BUILT_IN.get(version) == self.version

    def check(self, cases: CaseSet, has_other_scorers: bool) -> CaseSet:
        """Refuses cases that could not be played or graded."""
        task = self.task
        if not has_other_scorers and (
            case := next((case for case in cases.cases if not is_gradable(task, case)), None)
        ):
            raise InputError(
                f"Case {case.id} of {task.name if cases.label == 'classic' else cases.label} ({case.question[:40]!r}) "
                f"cannot be graded; give it a reference or a rule, or add an evaluator or a judge.{_unused(cases)}"
            )
        if task.has_world_per_case and task.first_case is None:
            try:
                tools_of(task, cases.cases[0])
            except ToolFault as error:
                raise InputError(f"The tools of {task.name} could not be made ({error}).") from error
        check_cases(task, cases.cases)
        return replace(cases, material=self.material)


def cases_of(task: Task, settings: Settings, rows: Sequence[Any] | None = None) -> CaseSet:
    """`rows` are cases that were passed in code."""
    player = player_of(settings, task.family)
    if rows is None:
        chosen = settings.model_dump(include={"split", "limit", "seed", "columns", "lists"})
        return select_cases(task, file=settings.cases, player=player, **chosen)
    is_read = all(isinstance(row, Case) for row in rows)
    if not (
        cases := with_ids(rows if is_read else read_rows(rows, task.schema, player, settings.columns, settings.lists))
    ):
        raise InputError("The data holds no cases.")
    name = fingerprint([*sorted(case_hashes(cases, task.family)), *filter(None, [label_name(cases)])])[:4]
    return CaseSet(f"data {name}", spread(cases, settings.limit))


def unread_state(task: Task, settings: Settings, cases: Sequence[Case]) -> str | None:
    """A column of US states, say, is taken for the final state, which a model with no environment can never reach."""
    if task.environment or task.grade or player_of(settings, task.family) in ("target", "log"):
        return None
    if case := next((case for case in cases if case.state is not None), None):
        return (
            f"Case {case.id} expects a final state, but {task.name} has no environment, so no answer could be right. "
            "If the column means something else, say so with --column ignore=HEADER."
        )
    return None


def _unused(cases: CaseSet) -> str:
    if not (cases.reading and cases.reading.ignored):
        return ""
    headers = " or ".join(map(repr, cases.reading.ignored[:5]))
    return f" If the answer is in {headers}, say so with --column reference=HEADER."
