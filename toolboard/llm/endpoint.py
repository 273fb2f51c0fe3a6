"""A model behind an OpenAI-compatible server: vLLM, llama.cpp, Ollama, SGLang, `transformers serve`, OpenAI."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from threading import Event
from urllib.parse import urlsplit

from toolboard.errors import InputError, ModelError
from toolboard.llm import adaptation
from toolboard.llm.chat import UNBUDGETED_THINKING_TOKENS, Completion, Message, ModelInfo, Request, cut_at_stop
from toolboard.llm.dialects.reasoning import closing_tags, split_reasoning
from toolboard.llm.keys import Keys
from toolboard.llm.presets import check_url
from toolboard.llm.server.connection import Connection, Outage, Rejected
from toolboard.llm.server.fields import BEYOND_OPENAI, THINKING_SWITCHES, Fields
from toolboard.llm.server.llama_sampling import samplers
from toolboard.llm.server.sight import Sight
from toolboard.llm.server.truncation import Truncation
from toolboard.llm.vision.parts import images_in
from toolboard.llm.vision.viewing import Viewing
from toolboard.records import Entrant, ToolSpec

_GREETING = Request([{"role": "user", "content": "Say hello."}], max_tokens=48)
_IMAGE_DATA = re.compile(r'(\{"url": "data:image/png;base64,)[^"]+')
_OLLAMA = (
    "Ollama silently drops the start of a conversation that outgrows its context, often 4,096 tokens, and such an "
    "episode ends as context_full; OLLAMA_CONTEXT_LENGTH gives it more. Its requests have no top_k, min_p or "
    "repeat_penalty, so the Modelfile's apply."
)


class EndpointModel:
    def __init__(
        self, name: str, url: str, cancel: Event | None = None, key_env: str | None = None, borrows_key: bool = False
    ) -> None:
        url = check_url(url)
        self.cancel = cancel or Event()
        """Stops the greeting, `check` and `prepare`."""
        self._keys, self._fields = Keys(url, key_env, borrows_key), Fields(name)
        self._connection = Connection(url, self._keys)
        self._adaptations = adaptation.Adaptations()
        try:
            greeting = self._greet()
        except BaseException:
            self.close()
            raise
        self._greeting_tokens = greeting.prompt_tokens
        self._hides_reasoning = self._fields.limit != "max_tokens"  # only OpenAI's reasoning models refuse that name
        self._reasons = self._hides_reasoning or _shows_reasoning(greeting)
        self._is_ollama = urlsplit(url).port == 11434 or self._connection.fingerprint == "fp_ollama"
        self._is_llama = bool(re.fullmatch(r"b\d+-\w+", self._connection.fingerprint))
        self._truncation = Truncation()
        self._sight = Sight(name, self._chat, self._count_adapted)
        if self._is_llama:
            self._fields.extra["samplers"] = samplers()
        fixed = self._fields.fixed | dict.fromkeys(BEYOND_OPENAI if self._is_ollama else ())
        # Ollama answers one request at a time by default, and the wait for the others would count as latency.
        self.info = ModelInfo(name, "endpoint", "server", 1 if self._is_ollama else 8, endpoint=url, fixed=fixed)

    def check(self, entrant: Entrant) -> None:
        """Refuses a run whose settings the server would not apply."""
        if entrant.sample_seed is not None and "seed" in self._fields.refused:
            raise InputError("The server refuses a seed; leave --sample-seed out.")
        request = replace(_GREETING, sampling=entrant.sampling, cancel=self.cancel)
        if entrant.temperature:
            try:
                self._send(request)
            except Rejected as error:
                raise InputError(f"{error} Choose other sampling settings.") from error
        if entrant.thinking == 0:
            self._switch_thinking_off(replace(request, thinking=0))

    def check_sight(self, viewing: Viewing) -> None:
        viewing.refuse_tiles(self.info.name)
        self._sight.check(several=False, cancel=self.cancel)

    def prepare(self, uses_tools: bool) -> list[str]:
        notes = []
        if not self._hides_reasoning:  # such a model has no template to check, and may fail on a limit of one token
            counts = self._greeting_tokens != self._measure([{"role": "user", "content": "Say hello. " * 10}], ())
            self._adaptations = adaptation.probe(self._measure, uses_tools) if counts else adaptation.Adaptations()
            notes = self._adaptations.notes()
            if not counts:
                notes.append("The server does not count prompt tokens, so its chat template could not be checked.")
        notes += self._keys.warnings
        if self._is_ollama:
            notes.append(_OLLAMA)
        if refused := self._fields.refused:
            notes.append(f"{self.info.name} refuses {', '.join(sorted(refused))}, so its server's defaults apply.")
        return notes

    def peak_memory(self) -> None:
        return None

    def close(self) -> None:
        self._connection.close()

    def chat(self, request: Request) -> Completion:
        if images := images_in(request.messages):
            try:
                request.viewing.refuse_tiles(self.info.name)
                self._sight.check(len(images) > 1 or not images_in(request.messages[-1:]), request.cancel)
            except InputError as error:
                raise ModelError(str(error)) from error
        return self._chat(request)

    def _adapted(self, request: Request) -> Request:
        """OpenAI's API takes no image in a tool's turn."""
        messages, tools = replace(self._adaptations, images_as_user=True).apply(request.messages, request.tools)
        return replace(request, messages=messages, tools=tools)

    def _chat(self, request: Request) -> Completion:
        sent = self._adapted(request)
        reasons = self._reasons  # read once: a request beside this one may find it out meanwhile
        reply = self._send_reasoning(sent) if reasons else self._send(sent)
        if not reasons and _shows_reasoning(reply):
            self._reasons = True
            reply = self._send_reasoning(sent)
        if self._is_ollama and self._was_truncated(sent, reply):
            return Completion("", "context_full", prompt=reply.prompt)
        return reply if closing_tags(reply.text) else replace(reply, text=cut_at_stop(reply.text, request.stop))

    def _send_reasoning(self, request: Request) -> Completion:
        """A server may apply stop strings and the token limit to reasoning as well, so allow for that."""
        request = replace(request, stop=())
        if request.thinking == 0 and not _shows_reasoning(reply := self._send(request)):
            return reply
        reply = self._send(replace(request, max_tokens=request.max_tokens + UNBUDGETED_THINKING_TOKENS))
        # A server may count the unused allowance against the context.
        return self._send(request) if reply.finish == "context_full" and not reply.completion_tokens else reply

    def _send(self, request: Request) -> Completion:
        body = self._fields.body(request)
        prompt = "\n".join(json.dumps(part, ensure_ascii=False) for part in [*body.get("tools", ()), *body["messages"]])
        prompt = _IMAGE_DATA.sub(r"\1…", prompt)
        reply = replace(self._connection.send(body, request), prompt=prompt)
        # llama-server ends a reply that reaches the end of the context as if it had reached its limit.
        short = reply.finish == "length" and (reply.completion_tokens or request.max_tokens) < request.max_tokens
        return replace(reply, finish="context_full") if short and self._is_llama else reply

    def _greet(self) -> Completion:
        """Shows that the server is there and knows the model, what it refuses, and whether the model reasons."""
        request = replace(_GREETING, cancel=self.cancel)
        while True:
            try:
                return self._connection.send(self._fields.body(request), request)
            except Rejected as error:
                if error.status not in (400, 422) or not self._fields.learn(error.said, request):
                    advice = f"Check the model's name, the URL and {self._keys.variable}."
                    raise InputError(" ".join([str(error), advice, *self._keys.warnings])) from error

    def _switch_thinking_off(self, request: Request) -> None:
        for switch in reversed(THINKING_SWITCHES) if self._is_ollama else THINKING_SWITCHES:
            self._fields.thinking_switch = switch
            with contextlib.suppress(Rejected):
                if not _shows_reasoning(self._send(request)):
                    return
        raise InputError(f"The server will not switch off the reasoning of {self.info.name}; leave --thinking out.")

    def _was_truncated(self, request: Request, reply: Completion) -> bool:
        def count(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> int | None:
            return self._count(Request(messages, tools, cancel=request.cancel))

        counted = reply.prompt_tokens
        return counted is not None and self._truncation.happened(request.messages, request.tools, counted, count)

    def _measure(self, messages: list[Message], tools: Sequence[ToolSpec]) -> int | None:
        try:
            return self._count(Request(messages, tools, cancel=self.cancel))
        except (Rejected, Outage) as error:
            # Some servers report a template's refusal as their own fault. A server that is down proves nothing.
            if isinstance(error, Rejected) or error.status == 500:
                return None
            raise

    def _count_adapted(self, request: Request) -> int | None:
        return None if self._hides_reasoning else self._count(self._adapted(request))

    def _count(self, request: Request) -> int | None:
        reply = self._send(replace(request, max_tokens=1))
        if reply.malformed:  # one token may be the start of a call
            reply = self._send(request)
        return reply.prompt_tokens


def _shows_reasoning(reply: Completion) -> bool:
    reasoning, text = split_reasoning(reply.text, opened_by_prompt=True)
    return bool(reply.reasoning or reply.reasoning_tokens or reasoning or text is None)
