"""What a request holds. A server fills whatever is left out with defaults of its own, so every value is sent."""

import re
from typing import Any

from toolboard.llm import adaptation
from toolboard.llm.chat import Message, Request
from toolboard.llm.vision.parts import Part, with_images_as
from toolboard.llm.vision.viewing import as_png
from toolboard.records import Image, Sampling

# vLLM and SGLang know the repetition penalty by the first name, llama-server and LM Studio by the second.
_PENALTIES = {"repetition_penalty": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_OF_OPENAI = ("presence_penalty", "frequency_penalty", "stream_options", "seed", "top_p", "temperature", "max_tokens")
"""In the order in which they are given up, after all others."""
_API_DEFAULTS = {"temperature": 1, "top_p": 1}
_NEUTRAL = Sampling().in_full()

BEYOND_OPENAI = [name for name in _NEUTRAL if name not in _OF_OPENAI]
"""The sampling options that OpenAI's API has no field for."""
THINKING_SWITCHES: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}


class Fields:
    """One server's. It learns only from the greeting, where an error cannot be quoting a case."""

    def __init__(self, model: str) -> None:
        self._model = model
        self.refused: list[str] = []
        self.limit = "max_tokens"
        self.thinking_switch = "chat_template_kwargs"
        self.extra: dict[str, Any] = {}
        self._all_tokens = 0
        """The `top_k` that keeps every token."""

    @property
    def fixed(self) -> dict[str, float | None]:
        """What the server uses in place of each sampling value that it refused; None if that is not known."""
        return {name: _API_DEFAULTS.get(name) for name in self.refused if name in _NEUTRAL}

    def body(self, request: Request) -> dict[str, Any]:
        def image_url(image: Image) -> Part:
            url = f"data:image/png;base64,{as_png(image, request.viewing).base64}"
            return {"type": "image_url", "image_url": {"url": url}}

        messages = [_for_server(with_images_as(image_url, each)) for each in request.messages]
        body: dict[str, Any] = {"model": self._model, "messages": messages}
        body |= self._optional(request) | self.extra
        if request.tools:
            body["tools"] = [
                tool.model_copy(update={"name": _undot(tool.name)}).as_function() for tool in request.tools
            ]
        if request.stop:
            body["stop"] = list(request.stop)[:4]
        if request.thinking == 0:
            body[self.thinking_switch] = THINKING_SWITCHES[self.thinking_switch]
        return body

    def learn(self, said: str, request: Request) -> bool:
        """Changes one thing that a refusal names, as it may only be repeating the others. False if none is left."""
        sent = self._optional(request)
        unusual = [name for name in reversed(sent) if name not in (*_OF_OPENAI, self.limit)]
        named = next((name for name in [*unusual, *_OF_OPENAI] if name in sent and re.search(rf"\b{name}\b", said)), "")
        if named == "max_tokens":
            self.limit = "max_completion_tokens"
            return "max_completion_tokens" in said
        if named == "top_k" and "-1" in said and not self._all_tokens:
            self._all_tokens = -1
        else:
            self.refused += [named] if named else unusual
        return bool(named or unusual)

    def _optional(self, request: Request) -> dict[str, Any]:
        values = request.sampling.in_full()
        values |= {name: value for name, value in _PENALTIES.items() if name not in values}
        values |= {"seed": request.seed % 2**31, "stream_options": {"include_usage": True}}
        # A value that the user chose is always sent, so that it is applied or refused, and never lost.
        chosen = [name for name in _NEUTRAL if values[name] not in (_NEUTRAL[name], _API_DEFAULTS.get(name))]
        values["top_k"] = values["top_k"] or self._all_tokens
        values[self.limit] = request.max_tokens
        return {name: value for name, value in values.items() if name in chosen or name not in self.refused}


def _for_server(message: Message) -> Message:
    if not message.get("tool_calls"):
        return message
    calls = [
        {**call, "function": {**call["function"], "name": _undot(call["function"]["name"])}}
        for call in message["tool_calls"]
    ]
    return adaptation.encode_arguments({**message, "tool_calls": calls})


def _undot(name: str) -> str:
    """Servers may refuse a dot in a tool's name. Either form is accepted on the way back."""
    return name.replace(".", "_")
