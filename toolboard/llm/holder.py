"""Keeps one model in memory at a time, and for the length of a run a second, which plays the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from toolboard.llm.chat import ChatModel
from toolboard.llm.presets import Preset
from toolboard.threads import abandonable

Loader = Callable[[Preset, bool, Callable[[str], None], Event], ChatModel]


def load_model(preset: Preset, trust_remote_code: bool, report: Callable[[str], None], cancel: Event) -> ChatModel:
    if preset.endpoint:
        from toolboard.llm.endpoint import EndpointModel

        report(f"Connecting to {preset.model}")
        return EndpointModel(preset.model, preset.endpoint, cancel, preset.api_key_env, preset.borrows_key)
    report("Starting torch")
    if preset.is_gguf:
        from toolboard.llm.gguf.model import load_gguf

        return load_gguf(preset, report)
    from toolboard.llm.loading import load_local

    return load_local(preset, trust_remote_code, report)


class ModelHolder:
    def __init__(self, loader: Loader = load_model) -> None:
        self._loader = loader
        self._held: tuple[tuple[object, ...], ChatModel] | None = None
        self._beside: ModelHolder | None = None

    def holds(self, preset: Preset | None) -> bool:
        return preset is None or (self._held is not None and self._held[0] == _identity(preset))

    def get(self, preset: Preset, trust_remote_code: bool, report: Callable[[str], None], cancel: Event) -> ChatModel:
        if self._held is None or not self.holds(preset):
            self.unload()
            model = abandonable(
                lambda relay: self._loader(preset, trust_remote_code, relay, cancel),
                report,
                cancel,
                discard=lambda unwanted: unwanted.close(),
            )
            self._held = _identity(preset), model
        if hasattr(self._held[1], "cancel"):  # its `prepare` waits on a server, now for this run
            self._held[1].cancel = cancel
        return self._held[1]

    def get_beside(
        self, preset: Preset, trust_remote_code: bool, report: Callable[[str], None], cancel: Event
    ) -> ChatModel:
        """Without unloading the first. If it is that very model, they are one, even if only the first is to see."""
        for same in (preset, preset.model_copy(update={"with_images": True})):
            if self.holds(same):
                return self.get(same, trust_remote_code, report, cancel)
        self._beside = self._beside or ModelHolder(self._loader)
        return self._beside.get(preset, trust_remote_code, report, cancel)

    @contextmanager
    def borrowed(
        self, preset: Preset, trust_remote_code: bool, report: Callable[[str], None], cancel: Event
    ) -> Iterator[ChatModel]:
        """For a short job, after which it is unloaded, unless it is the very model that is held."""
        brief = ModelHolder(self._loader)
        try:
            yield (self if self.holds(preset) else brief).get(preset, trust_remote_code, report, cancel)
        finally:
            brief.unload()

    def end_use(self) -> None:
        """A llama-server ends with its run. So the next run meets no dead server, and no file that has changed."""
        if self._beside:
            self._beside.unload()
        if self._held and self._held[1].info.quantisation:
            self.unload()

    def unload(self) -> None:
        held, self._held = self._held, None
        if held:
            held[1].close()


def _identity(preset: Preset) -> tuple[object, ...]:
    sight = () if preset.endpoint else (preset.with_images, preset.projector)
    keys = preset.api_key_env, preset.borrows_key
    return preset.model, preset.revision, preset.endpoint, preset.precision, keys, sight
