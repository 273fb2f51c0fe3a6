"""Images for llama-server, which takes them beside a prompt's text, with a marker in the place of each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

from toolboard.llm.chat import Request
from toolboard.llm.gguf.engine import ServerEngine
from toolboard.llm.gguf.server import Refusal
from toolboard.llm.gguf.tokenizer import ServerTokenizer
from toolboard.llm.template import Prompt, Template
from toolboard.llm.vision.parts import images_in
from toolboard.llm.vision.viewing import as_png

_SHOWN = "<__media__>"
"""Marks an image in a transcript. The server's own marker changes each time that it starts."""


@dataclass(frozen=True)
class _Marked:
    around: list[str]
    files: list[str]

    def for_server(self, marker: str, continued: str = "") -> dict[str, Any]:
        return {"prompt_string": marker.join(self.around) + continued, "multimodal_data": self.files}


class ImagePrompts:
    def __init__(self, engine: ServerEngine, tokenizer: ServerTokenizer, template: Template) -> None:
        self._engine, self._tokenizer, self._template = engine, tokenizer, template
        self._counts: dict[tuple[int, int], int] = {}
        """The tokens of an image, which depend on its size alone."""

    def prompt(self, request: Request) -> Prompt:
        """Its tokens only measure it and find it a slot. The server makes its own from the text."""
        text, marked = self._mark(request)
        tokens = self._tokenizer.encode(marked.around[0])
        for place, image in enumerate(images_in(request.messages), 1):
            size, own = as_png(image, request.viewing).size, request.viewing.first_token(image)
            if size not in self._counts:
                start = _Marked([*marked.around[:place], ""], marked.files[:place])
                self._counts[size] = max(1, self._measure(start, [*tokens, own], request.cancel) - len(tokens))
            tokens += [own] * self._counts[size] + self._tokenizer.encode(marked.around[place])
        return Prompt(text, tokens)

    def writer(self, request: Request) -> Callable[[Sequence[int]], Callable[[str], Any]]:
        """From the prompt's tokens and any that follow, and then from the server's marker, to what it is sent."""
        length, marked = len(self.prompt(request).tokens), self._sent(self._mark(request)[1])
        return lambda tokens: partial(marked.for_server, continued=self._tokenizer.decode(tokens[length:]))

    def marked(self, value: Any) -> Any:
        """The server reads control tokens anywhere in such a prompt, so a zero-width space breaks those in text."""
        if isinstance(value, str):
            control = f"{self._tokenizer.control.pattern}|{_SHOWN}"
            return re.sub(control, lambda found: f"{found[0][0]}\u200b{found[0][1:]}", value)
        if isinstance(value, dict):
            return {key: self.marked(item) for key, item in value.items()}
        return [self.marked(item) for item in value] if isinstance(value, list | tuple) else value

    def around_images(self, marked_prompt: str) -> list[str]:
        return marked_prompt.split(_SHOWN)

    def _mark(self, request: Request) -> tuple[str, _Marked]:
        text, around = self._template.around_images(request, self, lambda image: {"type": "text", "text": _SHOWN})
        return text, _Marked(around, [as_png(image, request.viewing).base64 for image in images_in(request.messages)])

    def _sent(self, marked: _Marked) -> _Marked:
        """The server adds the BOS token to a text by itself."""
        return _Marked([marked.around[0].removeprefix(self._tokenizer.start), *marked.around[1:]], marked.files)

    def _measure(self, start: _Marked, tokens: list[int], cancel: Event) -> int:
        """By having the prompt read up to an image's end. That stays in the slot, so little work is lost."""
        try:
            *_, last = self._engine.complete({"prompt": tokens, "n_predict": 1}, cancel, self._sent(start).for_server)
        except Refusal as refusal:
            if too_long := re.search(r"n_prompt_tokens\D{1,4}(\d+)", str(refusal)):
                return int(too_long[1])
            raise
        return int(last["tokens_evaluated"])
