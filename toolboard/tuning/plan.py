"""From options to a checked tuning. Whatever can be refused without loading a model is refused here."""

import importlib.util
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.analysis.metrics import MEANINGS, OVER_TRIALS
from toolboard.errors import InputError
from toolboard.llm.keys import as_user
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.planning.documents import variant_of
from toolboard.planning.entrants import plan_entrant
from toolboard.planning.plan import Plan
from toolboard.planning.settings import make_settings, options_of, several
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Case, Record, Settings, Strategy, fingerprint
from toolboard.records.fields import SETTINGS
from toolboard.records.identity import case_hashes
from toolboard.runs.choosing import probe_cases, with_strategy
from toolboard.scoring.episodes import is_gradable
from toolboard.tuning.budget import USUAL_BUDGET, Budget
from toolboard.tuning.split import Split, split_by_hash, split_by_seed

Options = Mapping[str, Any]


class Aim(Record):
    """The options that `tune` has and `run` has not."""

    budget: int = USUAL_BUDGET
    metric: str = "correct"
    reflect: str | None = None
    """The model that rewrites the instructions."""
    reflect_endpoint: str | None = None
    reflect_key_env: str | None = None


@dataclass(frozen=True)
class TuningPlan:
    baseline: Settings
    """As the user gave it."""
    aim: Aim
    first: Plan
    """The baseline's, on all the cases that there are."""
    split: Split
    reflector: Preset | None
    probe: int = 0
    """The most episodes that `auto` may take to choose the baseline's strategy."""

    @property
    def search_plays(self) -> int:
        return Budget.of(self.aim.budget, self.baseline.trials, self.probe).for_search(len(self.split.held_out))

    @property
    def held_out_hashes(self) -> list[str]:
        return case_hashes(self.split.held_out, self.first.task.family)

    @property
    def hash(self) -> str:
        """Of all that must stay the same from the first trial to the last."""
        split, subject, entrant = self.split, self.first.subject, self.first.describe().entrant
        cases = [case_hashes(each, subject.task.family) for each in (split.lessons, split.development, split.held_out)]
        ids = [case.id for case in (*split.lessons, *split.development)]
        examples = [self.first.examples.hash] if self.first.examples else []
        return fingerprint([subject.version, subject.material, entrant.id, cases, ids, *examples])

    def options(self, changes: Options) -> dict[str, Any]:
        """Those of `toolboard run` for a candidate. Where cases are generated, they give the held-out ones."""
        options = {**options_of(self.baseline), **changes}
        if changes and self.baseline.name:
            options["name"] = f"{self.baseline.name[:70]}, tuned"
        if self.split.seed is not None:
            options |= {"split": "generated", "seed": self.split.seed, "limit": len(self.split.held_out)}
        return options_of(make_settings(options))

    def plan(self, changes: Options, cases: Sequence[Case], label: str) -> Plan:
        """Raises `InputError` for changes that this model or task cannot take."""
        settings = make_settings(self.options(changes))
        if self.first.variant:
            variant_of(settings, self.first.subject.default_mode)  # for its refusals
        entrant = plan_entrant(settings, preset=self.first.preset, schema=self.first.task.schema)
        chosen = replace(self.first.cases, label=label, cases=cases)
        return replace(self.first, settings=settings, entrant=entrant, cases=chosen)

    def under(self, strategy: Strategy) -> "TuningPlan":
        """Once `auto` has chosen."""
        baseline = self.baseline.model_copy(update={"strategy": strategy})
        return replace(self, baseline=baseline, first=with_strategy(self.first, strategy))


def plan_tuning(options: Options, aim: Aim) -> TuningPlan:
    """`options` are those of `toolboard run`, and give the baseline. Their `limit` counts the cases of all sides."""
    given = {name: value for name, value in options.items() if several(value)}
    if "target" in given or "model" not in given:
        raise InputError("Tuning changes what a model is told, so it needs a model, and not a target or a log.")
    for name, value in given.items():
        if SETTINGS[name].option.repeats and len(several(value)) > 1:
            raise InputError(f"Tuning starts from one baseline, so {SETTINGS[name].title} takes one value here.")
    first, *others = plan_sweep({**given, "limit": None} if "cases" in given else {**given, "limit": 1})
    if others:
        raise InputError("Tuning is for one task, and that file has several; name one as FILE.py:NAME.")
    # A run with no shots forgets its examples, but here they are candidates.
    kept = {name: each for name in ("limit", "examples", "example_seed") for each in several(given.get(name))}
    baseline = make_settings({**options_of(first.settings), "limit": None, **kept})
    limit = baseline.limit
    probe = 2 * len(probe_cases(first)) if baseline.strategy == "auto" else 0
    budget = Budget.of(aim.budget, baseline.trials, probe)
    if first.task.generate and not baseline.cases and baseline.split != "classic":
        split = split_by_seed(first.task, baseline.seed, budget, limit)
        [first] = plan_sweep({**given, "split": "generated", "seed": split.seed, "limit": len(split.held_out)})
    else:
        first = first if baseline.cases else plan_sweep({**given, "limit": None})[0]
        source = first.cases.label if baseline.cases else first.task.name
        split = split_by_hash(first.cases.cases, budget, limit, first.task.family == "tool use", source)
    if baseline.examples:
        first = replace(first, entrant=plan_entrant(baseline, preset=first.preset, schema=first.task.schema))
    _check_metric(aim.metric, first, split)
    aim = _checked(aim)
    return TuningPlan(baseline, aim, first, split, _reflector(aim, first), probe)


def _check_metric(metric: str, first: Plan, split: Split) -> None:
    known = metric in MEANINGS or metric.startswith("field.")
    if not (known or first.grading) or (metric in OVER_TRIALS and first.settings.trials == 1):
        raise InputError(
            f"No episode would have the score {metric!r}; go by `correct`, or add the judge or evaluator that gives it."
        )
    has_keys = first.grading.evaluators or any(is_gradable(first.task, case) for case in split.held_out)
    if metric == "correct" and not has_keys:
        raise InputError("These cases have no reference or rule; go by the judge's score, such as judge_correct.")


def _checked(aim: Aim) -> Aim:
    """With a path and an address that mean the same on a later day."""
    if not aim.reflect:
        if aim.reflect_endpoint or aim.reflect_key_env:
            raise InputError("A reflection endpoint or key needs a reflection model; name one.")
        return aim
    if not importlib.util.find_spec("gepa"):
        raise InputError('A reflection model needs gepa; install it with pip install ".[gepa]".')
    if aim.reflect_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", aim.reflect_key_env):
        raise InputError("For the reflection model's key, give the name of its variable, and not the key.")
    named = make_settings({"task": "qa", "model": aim.reflect, "endpoint": aim.reflect_endpoint})
    return aim.model_copy(update={"reflect": named.model, "reflect_endpoint": named.endpoint})


def _reflector(aim: Aim, first: Plan) -> Preset | None:
    if not aim.reflect:
        return None
    is_the_same = (aim.reflect, aim.reflect_endpoint) == (first.settings.model, first.settings.endpoint)
    if is_the_same and not aim.reflect_key_env:
        return first.preset
    preset = find_preset(aim.reflect, aim.reflect_endpoint)
    if preset.needs_remote_code and not first.settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    return as_user(preset, aim.reflect_key_env, first.entrant.info.endpoint)
