"""`--strategy auto`: react or native, chosen from the chat template and a short probe.

A choice is made once for an entrant, and kept for all its tasks, so that it has one row and an overall score.
"""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolboard.errors import InputError
from toolboard.llm.adaptation import Adaptations
from toolboard.llm.chat import ChatModel
from toolboard.llm.holder import ModelHolder
from toolboard.planning.entrants import AgentPlan, entrant_of
from toolboard.planning.plan import Plan
from toolboard.planning.quotas import MOST_EPISODES
from toolboard.records import Case, Episode, RunInfo, Strategy
from toolboard.records.runs import StrategyChoice
from toolboard.runs.jobs import Job
from toolboard.runs.player import Player
from toolboard.runs.playing import scored
from toolboard.scoring.episodes import is_gradable
from toolboard.store.run import Run
from toolboard.store.twins import deciding_runs
from toolboard.targets.agent import Agent
from toolboard.targets.briefing import brief
from toolboard.targets.session import Watcher
from toolboard.targets.strategies import strategy_of
from toolboard.tasks.mcp.servers import servers_of
from toolboard.threads import side_by_side

PROBE_CASES = 8
PROBE_LEVELS = 2
"""The easiest, which are short, and where a small model's strategies differ most."""
PROBE_SEED = 10**12

_MOST_DRAWN = 200
[_NO_TOOLS_IN_TEMPLATE] = Adaptations(describe_tools=True).notes()


def is_undecided(plan: object) -> bool:
    return isinstance(plan, Plan) and plan.settings.strategy == "auto"


def turn_to_choose(plan: object) -> int:
    """Of runs that wait, those that can be probed go first, then those with tools. The others keep that choice."""
    if not (isinstance(plan, Plan) and is_undecided(plan)) or _can_be_probed(plan):
        return 0
    return 1 if plan.has_tools else 2


def earlier_choices(runs: Iterable[Run], plan: Plan) -> list[RunInfo]:
    return [run.info for run in deciding_runs(runs, plan.by_visitor)]


def decided(job: Job, plan: Plan, models: ModelHolder, earlier: Sequence[RunInfo]) -> Plan:
    """The plan that choosing by hand would have given, with the reason. It becomes the job's."""
    if not is_undecided(plan):
        return plan
    assert plan.preset
    if plan.scored:  # first, so that a grader which cannot be had costs no wait for a model
        plan.subject.scorer.prepare(plan.cases.cases, job.report)
    load = models.get_beside if plan.beside else models.get
    model = load(plan.preset, plan.settings.trust_remote_code, job.report, job.cancel)
    choice = _recall(plan, model, earlier) or _choose(job, plan, model)
    job.notes.append(choice.note)
    job.plan = chosen = replace(with_strategy(plan, choice.strategy), choice=choice)
    return chosen


def with_strategy(plan: Plan, strategy: Strategy) -> Plan:
    assert isinstance(plan.entrant, AgentPlan)
    settings = plan.settings.model_copy(update={"strategy": strategy})
    return replace(plan, settings=settings, entrant=replace(plan.entrant, strategy=strategy_of(settings)))


def _recall(plan: Plan, model: ChatModel, earlier: Sequence[RunInfo]) -> StrategyChoice | None:
    ours = entrant_of(plan.settings, plan.entrant, model.info)
    aside = {name: getattr(ours, name) for name in ("strategy", "prompt_revision", "projector")}
    for info in earlier:
        if info.choice and info.entrant.model_copy(update=aside) == ours:
            return info.choice.model_copy(update={"kept": True, "episodes": 0})
    return None


def _choose(job: Job, plan: Plan, model: ChatModel) -> StrategyChoice:
    if not plan.has_tools:
        why = f"{plan.task.name} has no tools, so the strategy makes no difference"
        return StrategyChoice(strategy="react", basis="no tools", why=why)
    job.report("Choosing a strategy")
    if _NO_TOOLS_IN_TEMPLATE in model.prepare(uses_tools=True):
        return StrategyChoice(strategy="react", basis="template", why="the model's chat template takes no tools")
    if not (cases := probe_cases(plan)):
        why = "the model's chat template takes tools"
        why += f", and {plan.task.name} has no development cases for a probe" if plan.scored else ""
        return StrategyChoice(strategy="native", basis="template", why=why)
    if plan.by_visitor and len(plan.cases.cases) * plan.settings.trials + 2 * len(cases) > MOST_EPISODES:
        why = f"the model's chat template takes tools, and a probe would not fit a visitor's {MOST_EPISODES} episodes"
        return StrategyChoice(strategy="native", basis="template", why=why)
    return _probe(job, plan, model, cases)


def _can_be_probed(plan: Plan) -> bool:
    """A probe must not call real servers' tools, nor need a second model."""
    task = plan.task
    return bool(plan.scored and task.generate and task.family == "tool use" and not servers_of(task)) and (
        plan.user is None or task.user is not None
    )


def probe_cases(plan: Plan) -> list[Case]:
    """From a seed of their own, and none that the run or the classic split asks, or that a tuning holds out."""
    task, cases = plan.task, list[Case]()
    if _can_be_probed(plan):
        asked = {case.asks for case in (*plan.cases.cases, *task.cases, *plan.reserved)}
        drawn = itertools.islice(task.generated_cases(PROBE_SEED, min(task.levels, PROBE_LEVELS)), _MOST_DRAWN)
        with contextlib.suppress(InputError):  # a generator that runs out gives what it has
            fit = (case for case in drawn if case.asks not in asked and is_gradable(task, case))
            cases.extend(itertools.islice(fit, PROBE_CASES))
    return cases


def _probe(job: Job, plan: Plan, model: ChatModel, cases: list[Case]) -> StrategyChoice:
    """More right answers win, then more episodes with a call that worked. A tie goes to the template's own form."""
    where = f"development cases of {plan.task.name}"
    plan.subject.scorer.prepare(cases, job.report)
    native = _play(job, with_strategy(plan, "native"), model, cases)
    if sum(map(_is_right, native.values())) == len(cases):
        why = f"it solved all {len(cases)} {where}"
        return StrategyChoice(strategy="native", basis="probe", why=why, episodes=len(cases))
    react, spent = _play(job, with_strategy(plan, "react"), model, cases), 2 * len(cases)
    if not (both := native.keys() & react.keys()):
        why = f"none of the {where} could be played under {'react' if native else 'native'}"
        return StrategyChoice(strategy="native" if native else "react", basis="failed probe", why=why, episodes=spent)
    right, called = (
        [sum(test(played[each]) for each in both) for played in (native, react)] for test in (_is_right, _made_a_call)
    )
    why = f"on {len(both)} {where}, native solved {right[0]} and react {right[1]}"
    if right[0] == right[1]:
        why += f"; native made a working call in {called[0]} and react in {called[1]}"
    prefers_native = bool(right[0] or called[0]) and (right[0], called[0]) >= (right[1], called[1])
    return StrategyChoice(strategy="native" if prefers_native else "react", basis="probe", why=why, episodes=spent)


def _play(job: Job, plan: Plan, model: ChatModel, cases: list[Case]) -> dict[str, Episode]:
    """The episodes that could be scored, by case. They are not stored."""
    assert isinstance(plan.entrant, AgentPlan)
    entrant = entrant_of(plan.settings, plan.entrant, model.info)
    model.prepare(uses_tools=entrant.strategy != "react")
    briefing = brief(plan.task, entrant, None, job.cancel, file=plan.examples)
    player = Player(Agent(model, entrant, plan.entrant.strategy, briefing), plan.task, PROBE_SEED, job.cancel)

    def play(case: Case) -> Episode:
        return scored(plan.subject.scorer, case, player.play(case, 1, Watcher())[0])

    episodes: list[Episode] = []
    doing = f"Choosing a strategy: trying {entrant.strategy} on {len(cases)} development cases"
    job.report(doing)
    for episode in side_by_side(play, cases, plan.side_by_side(model.info.concurrency), job.cancel):
        episodes.append(episode)
        job.report(f"{doing}, {len(episodes)} done")
    return {episode.case_id: episode for episode in episodes if episode.outcome != "error"}


def _is_right(episode: Episode) -> bool:
    return episode.scores.get("correct") == 1


def _made_a_call(episode: Episode) -> bool:
    return any(call.ok for step in episode.steps for call in step.calls)
