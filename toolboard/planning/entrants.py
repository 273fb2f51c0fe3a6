"""What a run tests: an agent whose model has yet to be loaded, or a target that is ready as it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.files import read_text
from toolboard.llm.chat import ModelInfo
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.llm.vision.viewing import Viewing
from toolboard.planning.sampling import sampling_of
from toolboard.planning.settings import RETRIEVAL
from toolboard.records import LOG, Entrant, Sampling, Settings, fingerprint
from toolboard.records.fields import SETTINGS, names_in
from toolboard.records.prompts import revision_for
from toolboard.targets.agent import Strategy
from toolboard.targets.function import Function
from toolboard.targets.log import Log
from toolboard.targets.service import Service, is_url
from toolboard.targets.session import Target
from toolboard.targets.strategies import strategy_of
from toolboard.tasks.examples import ExampleFile, read_examples
from toolboard.usercode.references import IN_CODE, Reference
from toolboard.usercode.versions import factory_version, file_version, object_version, reference_version, source_of

_FOR_MODELS = ["endpoint", "precision", *names_in("Agent", "Sampling", "Images"), *RETRIEVAL]


@dataclass(frozen=True)
class AgentPlan:
    preset: Preset
    strategy: Strategy
    own_agent: str | None
    """The name and the version of the user's factory."""
    formerly: str | None = None
    """The same in format 1, where the modules that it imports did not count."""
    examples: ExampleFile | None = None
    began_with: int | None = None
    """The prompt revision of the run that it goes on with."""

    @property
    def info(self) -> ModelInfo:
        """As far as it is known before the model is loaded."""
        preset = self.preset
        precision = None if preset.precision == "auto" else preset.precision
        info = ModelInfo(preset.model, "", "", 1, preset.revision, preset.endpoint, precision, preset.parameters)
        return replace(info, projector=preset.projector and Path(preset.projector).name)


def plan_entrant(
    settings: Settings,
    agent: Callable[..., Any] | None = None,
    target: Any = None,
    preset: Preset | None = None,
    schema: dict[str, Any] | None = None,
) -> AgentPlan | Target:
    """`agent` and `target` are those that were passed in code. `preset` is for a model that is settled already.

    `schema` is the task's, by which a file of examples is read.
    """
    if settings.target:
        return _own_target(settings, settings.target, target)
    if settings.model.startswith(LOG):
        return Log(settings.model)
    if preset is None:
        preset = find_preset(settings.model, settings.endpoint)
        if settings.precision != "auto":
            preset = preset.model_copy(update={"precision": settings.precision})
    if settings.projector:
        if not preset.is_gguf:
            raise InputError(f"{SETTINGS['projector'].title} is for a GGUF model, which {preset.model} is not.")
        preset = preset.model_copy(update={"projector": settings.projector})
    if preset.endpoint or preset.is_gguf:
        Viewing.of(settings).refuse_tiles(preset.model)
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    if preset.endpoint and (settings.constrained or settings.thinking or preset.precision != "auto"):
        raise InputError("A server decides its own precision, grammar and thinking budget; leave those settings out.")
    file = settings.examples
    examples = read_examples(Path(file), settings.columns, settings.lists, schema) if file else None
    if not settings.agent:
        return AgentPlan(preset, strategy_of(settings), None, examples=examples)
    if agent:
        name, version, code = settings.agent.removeprefix(IN_CODE), factory_version(agent), source_of(agent)
    else:
        reference = Reference.parse(settings.agent)
        agent, name = reference.load(), reference.name
        version, code = file_version(reference.path), read_text(reference.path)
    names = f"{name}@{version[:8]}", f"{name}@{fingerprint(code)[:8]}"
    return AgentPlan(preset, strategy_of(settings, agent), *names, examples)


def entrant_of(settings: Settings, planned: AgentPlan | Target, info: ModelInfo) -> Entrant:
    """Every option that `Entrant` has a field for is part of it."""
    found = {"model": info.name, "revision": info.revision, "endpoint": info.endpoint, "precision": info.precision}
    found |= {"quantisation": info.quantisation, "projector": info.projector}
    if settings.target:
        return Entrant.model_validate({**found, "name": settings.name, "target": info.engine})
    chosen = settings.model_dump(include=set(Entrant.model_fields), exclude=set(Sampling.model_fields))
    sampling = sampling_of(settings, info)
    if not sampling:  # nothing is sampled
        chosen["sample_seed"] = None
    if isinstance(planned, AgentPlan):
        chosen["agent"] = planned.own_agent
        chosen["examples"] = planned.examples.hash if planned.examples and settings.shots else None
        chosen["prompt_revision"] = revision_for(settings.shots, planned.began_with)
    else:
        chosen |= {"agent": None, "examples": None}
    chosen["example_seed"] = settings.example_seed if settings.shots else 0
    return Entrant.model_validate(chosen | sampling | found)


def _own_target(settings: Settings, named: str, function: Any) -> Target:
    if idle := next((name for name in _FOR_MODELS if name in settings.given()), None):
        raise InputError(f"{SETTINGS[idle].title} is for a model, and would not reach your own target; leave it out.")
    if is_url(named):
        return Service(named)
    if function is not None:
        return Function(function, named.removeprefix(IN_CODE), object_version(function), settings.trace)
    reference = Reference.parse(named)
    return Function(reference.load(), reference.name, reference_version(reference), settings.trace)


def pinned_preset(settings: Settings, entrant: Entrant) -> Preset:
    return pinned_model(settings.model, settings.endpoint, entrant)


def pinned_model(name: str, endpoint: str | None, entrant: Entrant) -> Preset:
    """The very model that a run began with. A GGUF model is found by its name again, and known by its content."""
    if entrant.quantisation:
        return find_preset(name)
    from_file = name.lower().endswith(".toml") and not endpoint and Path(name).is_file()
    return Preset(
        model=entrant.model,
        revision=entrant.revision,
        endpoint=entrant.endpoint,
        precision=entrant.precision or "auto",
        api_key_env=find_preset(name).api_key_env if from_file else None,
    )
