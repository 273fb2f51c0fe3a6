"""Right episodes as chat JSON Lines with their tools, to fine-tune a student on.

Every right episode of the chosen runs is either written or counted under the reason why it is not.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolboard.analysis.decision import decide
from toolboard.analysis.metrics import metric_of
from toolboard.analysis.query import Query
from toolboard.errors import InputError, ToolboardError
from toolboard.files import write_output
from toolboard.llm.vision.viewing import Viewing
from toolboard.planning.resuming import subject_again
from toolboard.records import Case, Episode, Image, fingerprint
from toolboard.records.identity import case_hashes
from toolboard.records.images import images_in
from toolboard.runs.retelling import Conversation, Reteller, Unfit
from toolboard.sharing.redaction import Redactor, has_own_cases
from toolboard.store.run import Run
from toolboard.tasks.registry import registry
from toolboard.tasks.task import Task
from toolboard.text import counted
from toolboard.tuning.reserved import held_out_test
from toolboard.usercode.references import in_code

CLASSIC = "they are on classic cases, which a student is to be tested on"
HELD_OUT = "they are on cases that a tuning held out"
REPEATED = "another episode on the same case is written"


@dataclass
class Report:
    written: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """Of the right episodes, by the reason."""
    mended: int = 0
    with_images: int = 0
    strategies: set[str] = field(default_factory=set)
    """Of the lines that have tools."""
    has_own_prompt: bool = False
    has_own_cases: bool = False

    @property
    def headline(self) -> str:
        if not self.written:
            return "There is no right episode to write."
        return f"Wrote {counted(self.written, 'right episode')}."

    def lines(self, remedies: dict[str, str]) -> list[str]:
        """`remedies` say, for a reason, how to have those episodes all the same."""
        lines = [
            f"Left out {counted(count, 'right episode')}: {reason}. {remedies.get(reason, '')}".strip()
            for reason, count in self.left_out.most_common()
        ]
        if self.mended:
            lines.append(
                f"In {self.mended:,} of those written, a faulty reply was dropped or a repaired one put right."
            )
        if self.written:
            strategy = f", the {' or '.join(sorted(self.strategies))} strategy" if self.strategies else ""
            prompt = ", its teacher's system prompt" if self.has_own_prompt else ""
            lines.append(f"Test the student with no worked examples{strategy}{prompt} and cases that it has not seen.")
        if "native" in self.strategies:
            lines.append("Lines with `tools` need a student whose chat template writes tools and calls.")
        if self.with_images:
            lines.append(f"Images are in {self.with_images:,} of the lines, so the student must be a vision model.")
        if self.has_own_cases:
            lines.append("The file holds your own cases.")
        return lines


@dataclass(frozen=True)
class _Lesson:
    conversation: Conversation
    episode: Episode
    run: Run
    strategy: str | None

    @property
    def flaws(self) -> tuple[bool, int, int, bool]:
        """The least is the one to learn from: a person has checked it, and it goes straight to the answer."""
        calls = self.episode.calls
        return not self.episode.mark, sum(not call.ok for call in calls), len(calls), self.is_mended

    @property
    def is_mended(self) -> bool:
        return any(step.fault or step.repairs for step in self.episode.steps)


def export_sft(runs: Sequence[Run], path: Path, query: Query, classic: bool = False, held_out: bool = False) -> Report:
    """`runs` are all that there are, since any of them may hold cases out. With no line, it writes no file."""
    chosen, report = _chosen(runs, query), Report()
    is_held_out = held_out_test([] if held_out else runs, chosen)
    best: dict[str, _Lesson] = {}
    for run in chosen:
        for key, lesson in _lessons(run, query.metric, classic, is_held_out, report.left_out):
            if key in best:
                report.left_out[REPEATED] += 1
            best[key] = min(best.get(key, lesson), lesson, key=lambda each: each.flaws)
    redactors = {run: Redactor(run.folder.info()) for run in chosen}
    with_images = sum(bool(each.conversation.images) for each in best.values())
    lines = [_line(each.conversation, redactors[each.run], bool(with_images)) for each in best.values()]
    if lines:
        write_output(path, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
    return replace(
        report,
        written=len(lines),
        with_images=with_images,
        mended=sum(each.is_mended for each in best.values()),
        strategies={each.strategy for each in best.values() if each.strategy},
        has_own_prompt=any(each.run.info.entrant.system_prompt for each in best.values()),
        has_own_cases=any(has_own_cases(each.run) for each in best.values()),
    )


def _line(conversation: Conversation, redactor: Redactor, is_vision: bool) -> dict[str, Any]:
    """TRL decides by the first line whether a file has images, so either every line has that key or none does."""
    line = redactor.record(conversation.model_copy(update={"images": []})).model_dump(exclude={"images"})
    return line | {"images": list(map(_data_url, conversation.images))} if is_vision else line


def _data_url(image: Image) -> str:
    """At the size at which a model sees it by default, and with no metadata."""
    return Image.of(Viewing().picture(image)).data_url()


def _chosen(runs: Sequence[Run], query: Query) -> list[Run]:
    """Every run of the board's rows and columns, not only those that its cells show: each seed has more to teach."""
    if not runs:
        raise InputError("There are no runs to export; make one with `toolboard run`, or check --results.")
    board = decide(runs, query).board
    entrants = {run.entrant_id for row in board.rows for run in (cell.run for cell in row.cells.values())}
    chosen = [
        run
        for run in runs
        if run.entrant_id in entrants
        and run.column in board.columns
        and (run.id in query.runs or not query.runs)
        and (query.reference or not run.is_reference)
    ]
    if not chosen:
        raise InputError("No run passes these filters; loosen them.")
    measure = metric_of(query.metric, chosen)
    if not (measure.is_share and measure.better == "higher") or query.metric in ("pass@k", "pass^k"):
        raise InputError(f"{query.metric} does not say which episodes are right; choose a score on which 1 is right.")
    asked = {run.column for run in runs if run.id in query.case_sets}
    asked |= {name for name, group in board.columns.items() if group.key in query.case_sets}
    return [run.on(board.columns[run.column].cases) if run.column in asked else run for run in chosen]


def _lessons(
    run: Run, metric: str, classic: bool, is_held_out: Callable[[Case], bool], left_out: Counter[str]
) -> Iterator[tuple[str, _Lesson]]:
    """Each with a key that is the same for the same case under the same prompt."""
    wanted = set(run.summary.case_ids)
    right = [each for each in run.episodes() if each.case_id in wanted and _is_right(each, metric)]
    if not right:
        return
    try:
        task = _task_of(run)
        reteller = Reteller(task, run.info)
    except (Unfit, ToolboardError) as error:
        left_out[str(error) if isinstance(error, Unfit) else _cannot_load(run, error)] += len(right)
        return
    cases = {case.id: case for case in run.folder.cases()}
    is_classic = _is_classic(run, task)
    for episode in right:
        case = cases[episode.case_id]
        try:
            if not classic and is_classic(case):
                raise Unfit(CLASSIC)
            if is_held_out(case):
                raise Unfit(HELD_OUT)
            _check(run, case, episode)
            conversation = reteller.retell(case, episode)
        except Unfit as unfit:
            left_out[str(unfit)] += 1
            continue
        asked = next(place for place, turn in enumerate(conversation.messages) if turn["role"] == "assistant")
        key = fingerprint([case_hashes([case], run.info.family), conversation.messages[:asked], conversation.tools])
        has_tools = bool(case.tools or episode.calls or conversation.tools)
        yield key, _Lesson(conversation, episode, run, reteller.strategy if has_tools else None)


def _is_right(episode: Episode, metric: str) -> bool:
    is_right = episode.scores.get(metric) == 1 if episode.mark is None else episode.mark
    return is_right and episode.outcome != "error"


def _task_of(run: Run) -> Task:
    """Its instructions and its tools are not stored, so it is loaded again."""
    info = run.info
    if info.entrant.agent:
        raise Unfit("an agent of your own made their prompts")
    if in_code(info.settings.task):
        raise Unfit("their task was made in code, and cannot be loaded again")
    subject = subject_again(info.settings, None, info.task_version)
    if info.material not in (None, subject.material) and subject.task.schema:
        raise Unfit("their schema has changed since")
    return subject.task


def _cannot_load(run: Run, error: ToolboardError) -> str:
    return f"{run.info.task} cannot be loaded as it was ({str(error).partition(';')[0].rstrip('.')})"


def _check(run: Run, case: Case, episode: Episode) -> None:
    """Raises `Unfit` where a right episode would teach something wrong."""
    if episode.outcome != "answered" or (episode.output is None and not (case.tools and episode.calls)):
        raise Unfit("they ended with no answer")
    if run.info.entrant.target or run.info.is_log:
        has_world = run.info.family in ("tool use", "RAG") or episode.calls
        hidden = case.metadata.get("context") and not case.question.startswith("Context:")
        if episode.context or hidden or (has_world and case.tools is None):
            raise Unfit("a function, a service or a log gave them, with tools or passages that a student would lack")
    if run.info.variant and run.info.variant.mode == "closed-book" and any(images_in(case)):
        raise Unfit("they guessed the answer, with its image withheld")
    if episode.mark:
        return
    if run.summary.outdated:
        raise Unfit("their run's grades are outdated")
    if episode.close_call:
        raise Unfit("the grader was unsure of them, and nobody has marked them right")
    if case.expected_steps and not any(call.ok for call in episode.calls):
        raise Unfit("they guessed the answer, with no tool called")
    if episode.scores.get("recall") == 0:
        raise Unfit("they guessed the answer, with its source not retrieved")


def _is_classic(run: Run, task: Task) -> Callable[[Case], bool]:
    """By what is asked alone: the same question in another world, or in a file of cases, gives the route away too."""

    def asked(cases: Iterable[Case]) -> set[str]:
        return {case_hashes([case], "answers")[0] for case in cases}

    known = asked(case for each in (task, *registry.values()) for case in each.cases)
    return lambda case: run.info.case_set == "classic" or asked([case]) <= known
