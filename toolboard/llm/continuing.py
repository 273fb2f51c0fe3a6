"""Chat, on top of an engine that only continues tokens: ours, or llama-server.

Reasoning and the reply are two requests to the engine, the second continuing the first. So a stop string or a
grammar never applies to reasoning, and a budget can close it.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from toolboard.llm.chat import UNBUDGETED_THINKING_TOKENS, Completion, ModelInfo, Request, cut_at_stop
from toolboard.llm.dialects.grammar import literal, native_grammar
from toolboard.llm.dialects.reasoning import Style
from toolboard.llm.engine.scheduler import work_alone
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.template import Prompt, Template, TextStream
from toolboard.llm.vision.parts import images_in

_GLANCE_TOKENS = 32


@dataclass(frozen=True)
class _Thinking:
    text: str = ""
    tokens: list[int] = field(default_factory=list)
    """What the reply continues from, with any closing tag that we added."""
    generated: int = 0
    cached_tokens: int | None = None
    finished: bool = True
    sequence: Sequence | None = None


class ContinuingModel(ABC):
    info: ModelInfo
    template: Template
    context: int
    end_tokens: Collection[int]

    def chat(self, request: Request) -> Completion:
        prompt = self._prompt(request)
        thinking = _Thinking()
        if self.template.reasoning and len(prompt.tokens) < self.context:
            thinking = self._think(request, prompt, self.template.reasoning)
        tokens = prompt.tokens + thinking.tokens
        text, calls, reply = "", [], None
        if thinking.finished and len(tokens) < self.context:
            text, reply = self._answer(request, tokens)
        generated = reply.generated if reply else []
        finish = reply.finish if reply and reply.finish else "length"
        if finish == "stop":
            calls = self.template.read_calls(
                self.template.decode(thinking.tokens + generated), prompt.text, request.tools
            )
        full = finish == "length" and len(tokens) + len(generated) >= self.context
        work = [work_alone(each) for each in (thinking.sequence, reply) if each and self.info.engine == "batched"]
        return Completion(
            text=text,
            finish="context_full" if full else finish,
            reasoning=thinking.text,
            calls=calls,
            prompt=prompt.text,
            prompt_tokens=len(prompt.tokens),
            cached_tokens=reply.cached_tokens if reply and thinking.cached_tokens is None else thinking.cached_tokens,
            completion_tokens=thinking.generated + len(generated),
            reasoning_tokens=thinking.generated,
            passes=sum(passes for passes, _ in work) if work else None,
            drafted=sum(drafted for _, drafted in work) if work else None,
        )

    @abstractmethod
    def _generate(
        self, request: Request, tokens: list[int], limit: int, on_token: Callable[[int], bool], is_reply: bool = False
    ) -> Sequence:
        """A sequence that has ended. Only a reply is held to the request's grammar."""

    def _prompt(self, request: Request) -> Prompt:
        return self._prompt_with_images(request) if images_in(request.messages) else self.template.prompt(request)

    @abstractmethod
    def _prompt_with_images(self, request: Request) -> Prompt:
        """An image's tokens are negative. Raises `ModelError` if the model cannot see."""

    def _shared_start(self, requests: Iterable[Request]) -> list[int]:
        """The tokens with which different conversations all begin, up to any image: each user brings their own."""
        prompts = {tuple(self._prompt(request).tokens) for request in requests}
        shared = os.path.commonprefix(list(prompts)) if len(prompts) > 1 else ()  # noqa: RUF071  (not paths)
        return list(takewhile(lambda token: token >= 0, shared))

    def _answer(self, request: Request, tokens: list[int]) -> tuple[str, Sequence]:
        stream = TextStream(self.template)

        def on_token(token: int) -> bool:
            if not (piece := stream.add(token)):
                return False
            request.on_text("text", piece)
            stopped = any(string in stream.text for string in request.stop)
            return stopped or bool(request.is_complete and request.is_complete(stream.text))

        sequence = self._generate(request, tokens, request.max_tokens, on_token, is_reply=True)
        text = self.template.decode([token for token in sequence.generated if token not in self.end_tokens])
        return cut_at_stop(text, request.stop), sequence

    def _think(self, request: Request, prompt: Prompt, style: Style) -> _Thinking:
        opened = prompt.text.rstrip().endswith(style.opening)
        opening = "" if opened else style.opening
        stream = TextStream(self.template)
        if opened and request.thinking == 0:
            return _Thinking(tokens=self.template.encode(style.closing))

        def on_token(token: int) -> bool:
            thinking = stream.text.lstrip().startswith(opening)
            piece = stream.add(token)
            if thinking:
                request.on_text("reasoning", piece)
            return style.closing in stream.text or not opening.startswith(stream.text.lstrip()[: len(opening)])

        budget = UNBUDGETED_THINKING_TOKENS if request.thinking is None else request.thinking
        limit, glance = budget + len(self.template.encode(opening)), None
        if not (opened or self.template.expects_reasoning) and limit > _GLANCE_TOKENS:
            glance, may_reason = self._glance(request, prompt, opening)
            if not may_reason:
                return _Thinking(cached_tokens=glance.cached_tokens, sequence=glance)
        sequence = self._generate(request, prompt.tokens, limit, on_token)
        if glance:
            sequence.cached_tokens = glance.cached_tokens
        if not stream.text.lstrip().startswith(opening):
            return _Thinking(cached_tokens=sequence.cached_tokens, sequence=sequence)
        text, closed, _ = stream.text.lstrip().removeprefix(opening).partition(style.closing)
        out_of_budget = not closed and request.thinking is not None and sequence.finish == "length"
        tokens = sequence.generated + (self.template.encode(style.closing) if out_of_budget else [])
        finished = bool(closed) or out_of_budget
        return _Thinking(text.strip(), tokens, len(sequence.generated), sequence.cached_tokens, finished, sequence)

    def _glance(self, request: Request, prompt: Prompt, opening: str) -> tuple[Sequence, bool]:
        """Whether the model opens a thought, before any of the cache is set aside for one.

        If it does, it is asked again from the start, so that its seed draws the same tokens as without the glance.
        """
        stream = TextStream(self.template)

        def is_settled(token: int) -> bool:
            stream.add(token)
            return stream.text.lstrip() == opening or not opening.startswith(stream.text.lstrip())

        glance = self._generate(request, prompt.tokens, _GLANCE_TOKENS, is_settled)
        return glance, glance.finish == "length" or stream.text.lstrip().startswith(opening)

    def _grammar(self, request: Request, special: Callable[[], Mapping[str, int]] = dict) -> str | None:
        """In Lark. `special` gives the tokens that no text matches, and is called only if there is a grammar."""
        answer = self.template.reasoning.answer if self.template.reasoning else ""
        if request.constrain_calls and request.tools:
            return native_grammar(self.template.dialect, request.tools, special(), answer)
        if request.grammar:
            return re.sub(r"(?m)^start:", "reply:", request.grammar) + f"\nstart: {literal(answer, special())} reply"
        return None
