"""A model that runs in this process."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from toolboard.errors import InputError, ModelError
from toolboard.llm import hardware
from toolboard.llm.chat import ModelInfo, Request
from toolboard.llm.constraints import GrammarMask, Vocabulary
from toolboard.llm.continuing import ContinuingModel
from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.template import Prompt, Template
from toolboard.llm.vision.parts import images_in
from toolboard.llm.vision.processor import Processor
from toolboard.llm.vision.viewing import Viewing, blind
from toolboard.threads import on_brief_thread


class Generator(Protocol):
    def generate(self, sequence: Sequence) -> None: ...

    def reset(self, keep: Collection[int] = ()) -> None: ...

    def cache_bytes(self) -> tuple[int, int]: ...

    def close(self) -> None: ...


@dataclass
class LocalModel(ContinuingModel):
    info: ModelInfo
    template: Template
    engine: Generator
    context: int
    end_tokens: Collection[int]
    vocabulary_size: int
    notes: list[str] = field(default_factory=list)
    processor: Callable[[], Processor] | None = None
    """Loads it when the first image comes. Raises `InputError` if the model cannot see after all."""
    _peak: hardware.PeakMemory = field(default_factory=hardware.PeakMemory)
    _earlier_peak: int = 0
    _has_seen: bool = False

    def prepare(self, uses_tools: bool) -> list[str]:
        # So that a run's speed and memory do not depend on what ran before it.
        self._start_afresh(keep=())
        self._earlier_peak = 0
        return [*self.notes, *self.template.notes(uses_tools)]

    def check_sight(self, viewing: Viewing) -> None:
        self._processor().check(viewing)

    def peak_memory(self) -> int:
        return max(self._earlier_peak, self._peak.sample())

    def memory_alone(self) -> tuple[int, int]:
        """The most bytes in use apart from the cache, and the bytes that each token adds to that."""
        cache, per_token = self.engine.cache_bytes()
        return self._peak.sample() - cache, per_token

    def forget_all_but_start_of(self, requests: Iterable[Request]) -> None:
        """Leaves the model as a user would find it: with what different conversations share, and nothing of one."""
        self._earlier_peak = self.peak_memory()
        self._start_afresh(keep=self._shared_start(requests))

    def close(self) -> None:
        self.engine.close()
        hardware.release_memory()

    def _start_afresh(self, keep: Collection[int]) -> None:
        on_brief_thread(lambda: self.engine.reset(keep))
        if self._has_seen:
            self._processor().forget()
        hardware.release_memory()
        self._peak = hardware.PeakMemory()

    def _processor(self) -> Processor:
        if not self.processor:
            raise blind(self.info.name)
        return self.processor()

    def _prompt_with_images(self, request: Request) -> Prompt:
        try:
            self.check_sight(request.viewing)
        except InputError as error:
            raise ModelError(str(error)) from error
        self._has_seen = True
        return self.template.prompt_with_images(request, self._processor())

    def _generate(
        self, request: Request, tokens: list[int], limit: int, on_token: Callable[[int], bool], is_reply: bool = False
    ) -> Sequence:
        grammar = self._grammar(request, lambda: self._vocabulary.special) if is_reply else None
        mask = GrammarMask(self._vocabulary, grammar) if grammar else None
        sampler = Sampler(seed=request.seed + len(tokens), mask=mask, **request.sampling.model_dump(exclude_none=True))
        room = min(limit, self.context - len(tokens))
        looks = [self._processor().look(image, request.viewing) for image in images_in(request.messages)]
        sequence = Sequence(tokens, room, self.end_tokens, sampler, on_token, request.cancel, looks)
        self.engine.generate(sequence)
        self._peak.sample()
        return sequence

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.template.tokenizer, self.vocabulary_size, self.end_tokens)
