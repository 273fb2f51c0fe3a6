"""A GGUF model that is ready to chat. Whatever can be refused is refused before the server starts."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from threading import Event, Thread
from typing import Any

from toolboard.errors import Cancelled, InputError, ModelError
from toolboard.llm import hardware
from toolboard.llm.chat import Completion, ModelInfo, Request
from toolboard.llm.continuing import ContinuingModel
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.gguf import sources
from toolboard.llm.gguf.engine import FIRST_CONTEXT, MOST_SLOTS, ServerEngine, free_memory, needs
from toolboard.llm.gguf.gbnf import to_gbnf
from toolboard.llm.gguf.header import Header, read_header
from toolboard.llm.gguf.images import ImagePrompts
from toolboard.llm.gguf.projectors import NONE_FOUND, find_projector
from toolboard.llm.gguf.schemas import schema_grammar
from toolboard.llm.gguf.server import find_program
from toolboard.llm.gguf.tokenizer import ServerTokenizer
from toolboard.llm.presets import Preset
from toolboard.llm.server.llama_sampling import completion_fields
from toolboard.llm.template import Prompt, Template
from toolboard.llm.vision.parts import images_in
from toolboard.llm.vision.viewing import Viewing, blind
from toolboard.records import Sampling
from toolboard.text import gigabytes
from toolboard.threads import Report

_STRETCH = 512
"""Tokens asked for at a time. A slot is sized for all of them, and that room counts as the model's memory."""


def load_gguf(preset: Preset, report: Report) -> "GgufModel":
    program, name = find_program(), preset.model
    parts = sources.fetch(name, preset.revision, lambda size: _check_room(name, needs(size)), report)
    header = read_header(parts)
    projector, of_projector = find_projector(preset, report) or (None, None)
    size = header.size + (of_projector.size if of_projector else 0)
    _check_room(parts[0].name, needs(size, min(header.context, FIRST_CONTEXT) * header.bytes_per_token))
    if not {"tokenizer.chat_template", "tokenizer.ggml.tokens"} <= header.metadata.keys():
        raise InputError(f"{name} holds no chat template; pick an Instruct version, or serve it and use --endpoint.")
    stamp, content = sources.stamp_of([*parts, *filter(None, [projector])]), sources.content_hash(parts, report)
    known_as = None
    if projector and of_projector:
        known_as = f"{of_projector.quantisation}@{sources.content_hash([projector], report)[:12]}"
    loading = f"Starting llama-server on {header.name} {header.quantisation}"
    engine = ServerEngine(program, parts, stamp, header, lambda: report(loading), projector)
    try:
        return GgufModel(engine, replace(header, size=size), content, known_as)
    except BaseException:
        engine.close()
        raise


def _check_room(name: str, needed: int) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"{name} needs about {gigabytes(needed)}, and {gigabytes(free)} is free; choose a smaller quantisation."
        )


class GgufModel(ContinuingModel):
    def __init__(self, engine: ServerEngine, header: Header, content_hash: str, projector: str | None = None) -> None:
        self.engine, self.context = engine, header.context
        self._tokenizer = ServerTokenizer(header.metadata, engine.ask)
        self.template = Template(self._tokenizer)
        self._images = ImagePrompts(engine, self._tokenizer, self.template)
        self._end = header.metadata.get("tokenizer.ggml.eos_token_id", 0)
        self.end_tokens = self.template.end_of_turn() | {self._end}
        self._convert_schema = functools.cache(lambda schema: schema_grammar(schema, self._one_token))
        self._to_gbnf = functools.lru_cache(16)(lambda lark: to_gbnf(lark, self._convert_schema))
        self.info = ModelInfo(
            name=header.name,
            engine="llama-server",
            hardware=hardware.describe_hardware(),
            concurrency=MOST_SLOTS,
            revision=f"{content_hash[:40]}+{engine.ask('/props').get('build_info')}",
            parameters=header.parameters,
            quantisation=header.quantisation,
            file_size=header.size,
            projector=projector,
            recommended=_recommended(header),
        )

    def prepare(self, uses_tools: bool) -> list[str]:
        return self.template.notes(uses_tools)

    def check_sight(self, viewing: Viewing) -> None:
        if not self.info.projector:
            raise blind(self.info.name, *NONE_FOUND)
        viewing.refuse_tiles(self.info.name)

    def chat(self, request: Request) -> Completion:
        try:
            return super().chat(request)
        except ModelError:
            self.engine.check_alive()  # its death is the cause, whichever step met it
            raise

    def peak_memory(self) -> int:
        return self.engine.peak

    def memory_alone(self) -> tuple[int, int]:
        """With one slot, whose whole cache is set aside from the start."""
        return self.engine.peak_alone, 0

    def forget_all_but_start_of(self, requests: Iterable[Request]) -> None:
        requests = list(requests)
        shared, cancel = self._shared_start(requests), requests[0].cancel if requests else Event()
        self.engine.start_alone(cancel)
        if shared:
            self._generate(Request([], cancel=cancel), shared, 1, lambda token: False)

    def close(self) -> None:
        self.engine.close()

    def _generate(
        self, request: Request, tokens: list[int], limit: int, on_token: Callable[[int], bool], is_reply: bool = False
    ) -> Sequence:
        room = max(1, min(limit, self.context - len(tokens)))
        grammar = self._grammar(request) if is_reply else None
        sequence = Sequence(tokens, room, self.end_tokens, int, on_token, request.cancel)
        # On a thread of its own, so that Stop need not wait for the server to read a prompt.
        Thread(target=self._fill, args=[sequence, request, grammar and self._to_gbnf(grammar)], daemon=True).start()
        sequence.wait()
        return sequence

    def _prompt_with_images(self, request: Request) -> Prompt:
        try:
            self.check_sight(request.viewing)
        except InputError as error:
            raise ModelError(str(error)) from error
        return self._images.prompt(request)

    def _fill(self, sequence: Sequence, request: Request, grammar: str | None) -> None:
        try:
            write = self._images.writer(request) if images_in(request.messages) else None
            while not sequence.over:
                length = len(sequence.tokens)
                room = sequence.max_length - length
                body = completion_fields(request.sampling, request.seed + length)
                body |= {"prompt": sequence.tokens.tolist(), "cache_prompt": True, "return_progress": True}
                # A grammar cannot be taken up again where it was left.
                body |= {"grammar": grammar, "n_predict": room} if grammar else {"n_predict": min(room, _STRETCH)}
                with_images = write(body["prompt"]) if write else None
                with contextlib.closing(self.engine.complete(body, sequence.cancel, with_images)) as events:
                    for token in self._tokens_in(events, sequence):
                        sequence.advance(token)
                        if sequence.over:
                            return
                if grammar or len(sequence.tokens) == length:
                    sequence.finish = "length"
        except (Exception, Cancelled) as error:
            sequence.error = error
        finally:
            sequence.done.set()

    def _tokens_in(self, events: Iterator[dict[str, Any]], sequence: Sequence) -> Iterator[int]:
        """A token that shows no text waits for the next event, which tells whether it ended the reply."""
        held: list[int] = []
        count = 0
        for event in events:
            if sequence.cancel.is_set():
                raise Cancelled
            if "error" in event:  # bytes that are no character, which are the model's own mistake
                yield from held + self._tokenizer.encode_inside("\ufffd")
            elif progress := event.get("prompt_progress"):
                sequence.cached_tokens = sequence.cached_tokens if sequence.generated else progress["cache"]
            elif event["stop"]:
                yield from [self._end] if event["stop_type"] == "eos" else held
            else:
                yield from held
                held, tokens = [], event["tokens"]
                if event["tokens_predicted"] > count + len(tokens):  # it sends no token that ends inside a character
                    tokens = self._tokenizer.encode_inside(event["content"], parse_special=False)
                if event["content"]:
                    yield from tokens
                else:
                    held = tokens
                count = event["tokens_predicted"]

    def _one_token(self, constraint: dict[str, Any]) -> list[dict[str, Any]]:
        return list(self.engine.complete({"prompt": [self._end], "n_predict": 1, **constraint}, Event()))


def _recommended(header: Header) -> Sampling | None:
    """The converter copies a checkpoint's settings, as 32-bit numbers."""
    keys = {name: f"general.sampling.{name}".replace("temperature", "temp") for name in Sampling.model_fields}
    try:
        values = {name: round(header.metadata[key], 6) for name, key in keys.items() if key in header.metadata}
        return Sampling(**{"temperature": 1} | values) if values else None
    except (TypeError, ValueError):
        return None
