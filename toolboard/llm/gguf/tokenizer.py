"""As much of a transformers tokenizer as `Template` uses, from the file's metadata and the server's own tokenizer."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gguf.constants import TokenType
from transformers.utils.chat_template_utils import render_jinja_template

_MARK = "\U000f0000"
"""Stands on both sides of a control token in a message, which must stay text."""


class AddedToken(NamedTuple):
    content: str
    special: bool


class ServerTokenizer:
    def __init__(self, metadata: dict[str, Any], ask: Callable[[str, dict[str, Any]], Any]) -> None:
        self._ask = ask
        self.chat_template = metadata["tokenizer.chat_template"]
        self._tool_template = metadata.get("tokenizer.chat_template.tool_use", self.chat_template)
        tokens, kinds = metadata["tokenizer.ggml.tokens"], metadata.get("tokenizer.ggml.token_type", ())
        self.added_tokens_decoder = {
            index: AddedToken(tokens[index], kind == TokenType.CONTROL)
            for index, kind in enumerate(kinds)
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
        }
        self._named = {
            f"{name}_token": tokens[metadata[key]]
            for name in ("bos", "eos")
            if (key := f"tokenizer.ggml.{name}_token_id") in metadata
        }
        control = [
            text
            for text, special in self.added_tokens_decoder.values()
            if text.strip() and (special or text in self.chat_template)
        ]
        self.control = re.compile("|".join(map(re.escape, sorted(control, key=len, reverse=True))) or "(?!)")
        self._piece = functools.cache(lambda token: self._detokenize([token]))
        self._newline = self.encode("\n")
        # The server's own chat route starts every prompt so, whether or not the template does.
        first = ask("/tokenize", {"content": "", "add_special": True})["tokens"][:1]
        self.start = self.decode(first) if first == [metadata.get("tokenizer.ggml.bos_token_id")] else ""

    def get_chat_template(self, tools: object = None) -> str:
        return str(self._tool_template if tools else self.chat_template)

    def apply_chat_template(
        self, messages: Any, tools: Any, tokenize: bool, sanitize_control_tokens: bool = False, **options: Any
    ) -> str | list[int]:
        if sanitize_control_tokens:
            messages, tools = self._marked(messages), self._marked(tools)
        options.pop("return_dict", None)
        [text], _ = render_jinja_template([messages], tools=tools, **self._named, **options)
        text = self.start + str(text).removeprefix(self.start)
        if not tokenize:
            return text
        first, *others = re.split(f"{_MARK}({self.control.pattern}){_MARK}|{_MARK}", text) if _MARK in text else [text]
        tokens = self.encode(first)
        for marked, after in zip(others[::2], others[1::2], strict=True):
            tokens += self._spelt_out(marked) if marked else []
            tokens += self.encode_inside(after)
        return tokens

    def encode(self, text: str, add_special_tokens: bool = False, parse_special: bool = True) -> list[int]:
        body = {"content": text, "add_special": add_special_tokens, "parse_special": parse_special}
        return list(self._ask("/tokenize", body)["tokens"])

    def encode_inside(self, text: str, parse_special: bool = True) -> list[int]:
        """Without the space that SentencePiece puts before a text."""
        tokens, size = self.encode("\n" + text, parse_special=parse_special), len(self._newline)
        return tokens[size:] if tokens[:size] == self._newline else self.encode(text, parse_special=parse_special)

    def decode(self, tokens: Sequence[int], **options: bool) -> str:
        text = "".join(map(self._piece, tokens))
        return self._detokenize(tokens) if "\ufffd" in text else text  # a character may take several tokens

    def _detokenize(self, tokens: Sequence[int]) -> str:
        return str(self._ask("/detokenize", {"tokens": list(tokens)})["content"])

    def _spelt_out(self, token: str) -> list[int]:
        tokens = self.encode_inside(token, parse_special=False)
        return tokens if len(tokens) > 1 else self.encode_inside(token[:1]) + self.encode_inside(token[1:])

    def _marked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.control.sub(rf"{_MARK}\g<0>{_MARK}", value.replace(_MARK, ""))
        if isinstance(value, dict):
            return {key: self._marked(item) for key, item in value.items()}
        return [self._marked(item) for item in value] if isinstance(value, list | tuple) else value
