"""Plays candidates through the queue. None plays a case twice, and nothing is played beyond the budget."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolboard.analysis.metrics import case_values, metric_of, metrics_of
from toolboard.errors import Cancelled, InputError, ToolboardError
from toolboard.llm.presets import Preset
from toolboard.planning.entrants import plan_entrant
from toolboard.planning.plan import Plan
from toolboard.planning.sweeps import plan_question
from toolboard.records import Case, Episode, RunInfo, fingerprint
from toolboard.runs.enrolment import enrol
from toolboard.runs.jobs import Job
from toolboard.runs.queue import RunQueue
from toolboard.store.folder import RunFolder
from toolboard.store.run import Run
from toolboard.tasks.registry import registry
from toolboard.tuning.candidates import BASELINE, Candidate
from toolboard.tuning.handover import keep_sample
from toolboard.tuning.journal import Changed, Trial, TuningFolder
from toolboard.tuning.plan import TuningPlan

_REFLECTION_TOKENS = 1024


class Trials:
    def __init__(self, plan: TuningPlan, folder: TuningFolder, queue: RunQueue) -> None:
        self.plan, self.folder = plan, folder
        self.left = plan.search_plays
        self.probed = 0
        """Episodes that `auto` took."""
        self.stage = "Starting"
        self.job: Job | None = None
        self.doing = ""
        """Whose job that is."""
        self._queue, self._stopped, self._submitting = queue, False, threading.Lock()
        self._played: dict[str, dict[str, Trial]] = defaultdict(dict)
        """By candidate, and then by case."""

    def settle_strategy(self) -> None:
        """`auto` chooses once, as the baseline plays one case. Every later run is given that choice."""

        def begun() -> list[RunInfo]:
            runs = (self._folder_of(trial.run).info() for trial in self.folder.read().trials.values())
            return [info for info in itertools.islice(runs, 1) if info.began]

        if self.plan.baseline.strategy == "auto":
            first = self.plan.split.lessons[:1]
            if not begun():
                self.play(BASELINE, first)
            [info] = begun()
            self.plan = self.plan.under(info.entrant.strategy)
            self.probed = info.choice.episodes if info.choice else 0
            self.play(BASELINE, first)

    def play(self, candidate: Candidate, cases: Sequence[Case]) -> dict[str, float]:
        """The scores of those of these cases that have one."""
        played = self._played[candidate.id]
        if new := [case for case in cases if case.id not in played]:
            played |= dict.fromkeys((case.id for case in new), self._trial(candidate, new))
            self.left -= len(new)
        return self.scores(candidate, cases)

    def scores(self, candidate: Candidate, cases: Sequence[Case]) -> dict[str, float]:
        known = {case: (trial.scores or {}).get(case) for case, trial in self._played[candidate.id].items()}
        return {case.id: score for case in cases if (score := known.get(case.id)) is not None}

    def is_dropped(self, candidate: Candidate) -> bool:
        return any(trial.fault for trial in self._played[candidate.id].values())

    def episodes(self, candidate: Candidate, cases: Sequence[Case]) -> dict[str, Episode]:
        """The first attempt at each of these cases that has a score."""
        scored = self.scores(candidate, cases)
        runs = dict.fromkeys(self._played[candidate.id][case].run for case in scored)
        found = (episode for run in runs for episode in reversed(self._folder_of(run).episodes()))
        return {each.case_id: each for each in found if each.case_id in scored and each.outcome != "error"}

    def test(self, candidate: Candidate) -> Run:
        """On the held-out cases, as an ordinary run."""
        results, tests, first = self._queue.results, self.folder.read().tests, self.plan.first
        plan = replace(self.plan.plan(candidate.changes, self.plan.split.held_out, first.cases.label), held_out=True)
        if candidate.id not in tests:
            tests[candidate.id] = enrol(plan, results).id
            self.folder.update(tests=tests)
        if not (results.path / tests[candidate.id]).is_dir():
            raise Changed(f"A held-out run of tuning {self.folder.id} has been deleted; start a new tuning.")
        if not (run := results.find(tests[candidate.id])).complete:
            job = self._run(replace(plan, folder=run.folder), candidate.label)
            keep_sample(self.folder.path, candidate, job)
            if job.error:
                raise job.error
            if job.status != "complete":
                self._check_models()
        self._check_identity(run := results.find(run.id))
        return run

    def reflect(self, question: str) -> str:
        """Empty if the reflection model gave no whole answer."""
        assert self.plan.reflector
        reflections, key = self.folder.read().reflections, fingerprint(question)
        if key not in reflections:
            reflections[key] = self.ask(self.plan.reflector, question, _REFLECTION_TOKENS) or ""
            self.folder.update(reflections=reflections)
        return reflections[key]

    def ask(self, preset: Preset, question: str = "Say OK.", max_tokens: int = 8) -> str | None:
        """Outside any case, so it is no episode of the budget. Raises if the model cannot be asked."""
        options = {"shots": 0, "max_tokens": max_tokens, "system_prompt": "Do as the user asks."}
        options["trust_remote_code"] = self.plan.baseline.trust_remote_code
        plan = plan_question(preset.model, registry["qa"], question, {**options, "endpoint": preset.endpoint})
        entrant = plan_entrant(plan.settings, preset=preset)
        job = self._run(replace(plan, entrant=entrant, beside=preset != self.plan.first.preset), preset.model)
        if job.status != "complete":
            raise job.error or ToolboardError(f"{preset.model} does not answer. {job.message.partition('. ')[2]}")
        return next(iter(job.progress.recent.values())).output

    def stop(self) -> None:
        with self._submitting:
            self._stopped = True
            self._queue.stop([self.job] if self.job else [])

    def _trial(self, candidate: Candidate, cases: Sequence[Case]) -> Trial:
        trials, key = self.folder.read().trials, fingerprint([candidate.id, [case.id for case in cases]])
        if key in trials and trials[key].scores is not None:
            return trials[key]
        plan = self._plan_trial(candidate, cases)
        if key not in trials:
            if sum(trial.cases for trial in trials.values()) + len(cases) > self.plan.search_plays:
                raise Changed(f"Tuning {self.folder.id} cannot go on as it began; start a new one.")
            run_id, is_lesson = enrol(plan, self._queue.results).id, cases[0] in self.plan.split.lessons
            trials[key] = Trial(candidate=candidate, run=run_id, cases=len(cases), is_lesson=is_lesson)
            self.folder.update(trials=trials)
        job = self._run(replace(plan, folder=self._folder_of(trials[key].run)), candidate.label)
        keep_sample(self.folder.path, candidate, job)
        trials[key] = trials[key].model_copy(update=self._result(candidate, job))
        self.folder.update(trials=trials)
        return trials[key]

    def _plan_trial(self, candidate: Candidate, cases: Sequence[Case]) -> Plan:
        plan = self.plan.plan(candidate.changes, cases, "development")
        grading = plan.grading if self.plan.aim.metric.startswith("judge_") else replace(plan.grading, judge=None)
        results, held_out = self.folder.path / "trials", self.plan.split.held_out
        return replace(plan, grading=grading, results=results, reserved=held_out, is_trial=True)

    def _result(self, candidate: Candidate, job: Job) -> dict[str, object]:
        """A fault stops the tuning, unless it is a new candidate's own, as when a server takes no tools."""
        assert job.folder
        is_new, metric = not self._played[candidate.id], self.plan.aim.metric
        if job.error and (candidate == BASELINE or job.judging or not is_new):
            raise job.error
        if job.status != "complete":
            self._check_models()
        self._check_identity(run := Run.open(job.folder))
        measure, values = metric_of(metric, [run]), case_values(run, metric)
        ids = dict(zip(run.summary.hashes, run.summary.case_ids, strict=True))
        scores = {ids[case]: float(measure.merit(value)) for case, value in values.items()}
        if candidate == BASELINE and not scores and job.plan.cases.cases[0] == self.plan.split.development[0]:
            if job.status != "complete":
                raise ToolboardError(f"The baseline could not be scored: {job.message}")
            raise InputError(f"No episode has the score {metric!r}; choose from {', '.join(metrics_of(run))}.")
        is_broken = job.error or (is_new and 2 * job.progress.count("unscored") > len(job.progress.cells))
        return {"scores": scores, "fault": job.message if is_broken and candidate != BASELINE else ""}

    def _check_models(self) -> None:
        for preset in filter(None, (self.plan.first.preset, self.plan.first.user)):
            self.ask(preset)

    def _check_identity(self, run: Run) -> None:
        """A gain must come from the settings, and not from a file that was replaced meanwhile."""
        if run.info.began:
            loaded = fingerprint(run.info.entrant.model_dump(include={"model", "revision", "precision", "agent"}))
            if not (first := self.folder.read().model):
                self.folder.update(model=loaded)
            elif first != loaded:
                raise Changed(f"The model or agent has changed since tuning {self.folder.id} began; start a new one.")

    def _run(self, plan: Plan, doing: str) -> Job:
        with self._submitting:
            if self._stopped:
                raise Cancelled
            [job] = self._queue.submit([plan])
            self.job, self.doing = job, doing
        job.done.wait()
        if job.status == "stopped":
            raise Cancelled
        return job

    def _folder_of(self, run_id: str) -> RunFolder:
        return RunFolder(self.folder.path / "trials" / run_id)
