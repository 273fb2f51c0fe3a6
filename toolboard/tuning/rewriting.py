"""Lets gepa rewrite the leader's instructions, with a reflection model that reads its failures.

That model sees only the cases that are set aside to learn from. So whatever it copies from them helps on no case that a
candidate is ranked or tested on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from threading import Event
from typing import Any

import gepa

from toolboard.errors import ToolboardError
from toolboard.planning.preview import shortened
from toolboard.records import Case, Episode
from toolboard.scoring.failures import show_call
from toolboard.targets.briefing import brief
from toolboard.text import printable
from toolboard.tuning.candidates import Candidate, instructions
from toolboard.tuning.trials import Trials

_PART = "instructions"
_CASES_AT_A_TIME = 3
_MOST_ROUNDS = 20
_MOST_CHARACTERS = 4000
_QUESTION = """A small language model was given these instructions:
```
<curr_param>
```

Here is what it did on some cases, and how each was graded:
```
<side_info>
```

Write better instructions for it, which would prevent mistakes of these kinds on other cases. Keep every rule that the \
old ones have. Be brief and plain, as it follows long instructions badly. Do not quote these cases or their answers.

Give the new instructions alone, between ``` and ```."""


def rewritten(trials: Trials, leader: Candidate, screen: Sequence[Case], plays: int) -> list[Candidate]:
    """The rewritings that did better on the cases that they came from, and have since played `screen`."""
    adapter = _Adapter(trials, leader)
    floor, rounds = trials.left - plays, iter(range(_MOST_ROUNDS))

    def is_over(state: object) -> bool:
        """gepa's own limit can be overshot, so a round begins only if all of it can be paid for."""
        dearest = 2 * _CASES_AT_A_TIME + len(screen)
        return adapter.fault is not None or trials.left - dearest < floor or next(rounds, None) is None

    found = gepa.optimize(
        {_PART: adapter.first},
        trainset=list(trials.plan.split.lessons),
        valset=list(screen),
        adapter=adapter,
        reflection_lm=adapter.reflect,
        reflection_prompt_template=_QUESTION,
        reflection_minibatch_size=_CASES_AT_A_TIME,
        stop_callbacks=is_over,
        logger=adapter,
        seed=trials.plan.baseline.seed,
    )
    if adapter.fault:
        raise adapter.fault
    candidates = dict.fromkeys(adapter.candidate(each[_PART]) for each in found.candidates)
    return [each for each in candidates if each != leader and not trials.is_dropped(each)]


class _Adapter:
    propose_new_texts = None

    def __init__(self, trials: Trials, leader: Candidate) -> None:
        self._trials = trials
        plan = trials.plan.plan(leader.changes, (), "")
        bare = plan.describe().entrant.model_copy(update={"shots": 0})
        self.first = brief(replace(plan.task, output_schema=None), bare, plan.variant, Event()).instructions
        self.fault: ToolboardError | None = None
        """Kept as well as raised, as gepa goes on after a reflection that fails."""
        self._leader, self._candidates = leader, {self.first: leader}

    def candidate(self, text: str) -> Candidate:
        if (text := printable(text).strip() or self.first) not in self._candidates:
            change = instructions(text, f"rewritten instructions {len(self._candidates)}")
            self._candidates[text] = self._leader.plus(change, self._trials.plan.baseline)
        return self._candidates[text]

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        """gepa needs a number for every case, so an unscored one gets the mean of the others."""
        player = self.candidate(candidate[_PART])
        scores = self._trials.play(player, list({case.id: case for case in batch}.values()))
        episodes = self._trials.episodes(player, batch) if capture_traces else {}
        usual = fmean(scores.values() or [0.0])
        traces = [(case, episodes.get(case.id), scores.get(case.id)) for case in batch] if capture_traces else None
        return gepa.EvaluationBatch([None] * len(batch), [scores.get(case.id, usual) for case in batch], traces)

    def make_reflective_dataset(self, candidate: object, played: Any, parts: object) -> Mapping[str, Any]:
        metric, traces = self._trials.plan.aim.metric, played.trajectories
        return {_PART: [_lesson(case, episode, score, metric) for case, episode, score in traces if episode]}

    def reflect(self, question: Any) -> str:
        if self.fault:
            raise self.fault
        try:
            answer = self._trials.reflect(str(question))
        except ToolboardError as error:
            self.fault = error
            raise
        if not 0 < len(answer) <= _MOST_CHARACTERS:
            raise ValueError("The reflection model gave no instructions that could be used.")
        return answer

    def log(self, message: str) -> None:
        """The trials tell the same story."""


def _lesson(case: Case, episode: Episode, score: float, metric: str) -> dict[str, str]:
    did = [f"{show_call(call)} -> {shortened(call.observation, 200)}" for call in episode.calls[:12]]
    did += [f"Reply: {shortened(step.text, 300)} ({step.error})" for step in episode.steps if step.fault][:2]
    verdict = [
        "Right." if score >= 1 else f"Wrong ({(episode.failure or episode.outcome).replace('_', ' ')}).",
        episode.explanations.get(metric),
        case.reference_text and f"The right answer: {case.reference_text}",
        case.solution and f"The right calls: {', '.join(map(show_call, case.solution))}",
    ]
    lesson = {
        "Question": shortened(case.question, 1200),
        "Passages": shortened("\n".join(passage.text for passage in episode.context), 1500),
        "What it did": "\n".join([*did, f"Answer: {shortened(episode.output or '(none)', 600)}"]),
        "Grade": shortened("\n".join(str(each) for each in verdict if each), 1000),
    }
    return {name: text for name, text in lesson.items() if text}
