"""Reads JSON and Python literals out of a model's text, in one pass.

It accepts only what keeps every value as written, and records each such repair. It never supplies the end of a
string, a number or a bracket, and never evaluates anything.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 64

_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?P<point>\.[0-9]*)?|(?P<bare>\.[0-9]+))(?P<power>[eE][-+]?[0-9]+)?")
_WORD = re.compile(r"[^\W\d][\w-]*")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "/": "/", "\\": "\\", '"': '"', "'": "'"}
_CODE_POINT = re.compile(r"u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})")
_PLAIN = {'"': re.compile(r'[^"\\]*'), "'": re.compile(r"[^'\\]*")}
_GEMMA_QUOTES = ("<escape>", '<|"|>')


class Unreadable(Exception):
    """The message is written for the model, which gets it back as an observation."""


class Text(str):
    """A value from a dialect with no quotes: only the tool's schema can say what type it is."""


class Scanner:
    def __init__(self, text: str, position: int = 0) -> None:
        self.text, self.position = text, position
        self.repairs: dict[str, None] = {}
        self.python = False
        """Whether Python's spelling, or keys without quotes, is the dialect's own and so no repair."""

    def skip_space(self) -> None:
        self.match(_SPACE)

    def sees(self, *literals: str) -> bool:
        self.skip_space()
        return self.text.startswith(literals, self.position)

    def take(self, literal: str) -> bool:
        if found := self.sees(literal):
            self.position += len(literal)
        return found

    def expect(self, literal: str) -> None:
        if not self.take(literal):
            raise self.fault(f"expected {literal}")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> str:
        self.skip_space()
        if found := self.match(pattern):
            return found[0]
        raise self.fault(f"expected {what}")

    def until(self, literal: str) -> str:
        start, end = self.position, self.text.find(literal, self.position)
        if end < 0:
            self.position = len(self.text)
            raise self.fault(f"expected {literal}")
        self.position = end + len(literal)
        return self.text[start:end]

    @property
    def at_end(self) -> bool:
        self.skip_space()
        return self.position >= len(self.text)

    def fault(self, problem: str) -> Unreadable:
        where = "but the text ends" if self.at_end else f"at {self.text[self.position : self.position + 12]!r}"
        return Unreadable(f"{problem} {where}")

    def value(self, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise self.fault("too many nested brackets")
        if self.take("{"):
            return self._object(depth + 1)
        for opening, closing in ("[]", "()"):
            if self.take(opening):
                return [self.value(depth + 1) for _ in self.items(closing)]
        if self.sees('"', "'", *_GEMMA_QUOTES):
            return self._string()
        if number := self.match(_NUMBER):
            return self._number(number)
        if (word := _WORD.match(self.text, self.position)) and word[0] in _CONSTANTS:
            self.position = word.end()
            self._repair("Python constant", word[0][0].isupper() and not self.python)
            return _CONSTANTS[word[0]]
        raise self.fault("expected a plain value")

    def items(self, closing: str) -> Iterator[None]:
        """Pauses before each item of a comma-separated list, for the caller to read it."""
        if self.take(closing):
            return
        while True:
            yield
            if self.take(closing):
                return
            if not self.take(","):
                raise self.fault(f"expected , or {closing}")
            if self.take(closing):
                self._repair("trailing comma", not self.python)
                return

    def put(self, target: dict[str, Any], key: str, value: Any) -> None:
        if target.setdefault(key, value) != value:
            raise Unreadable(f"{key!r} is given twice")

    def _object(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        if self.sees("{"):
            result.update(self.value(depth))
            self.expect("}")
            self._repair("doubled braces")
            return result
        for _ in self.items("}"):
            if self.sees('"', "'", *_GEMMA_QUOTES):
                key = self._string()
            else:
                key = self.require(_WORD, "a key")
                self._repair("unquoted key", not self.python)
            self.expect(":")
            self.put(result, key, self.value(depth))
        return result

    def _number(self, found: re.Match[str]) -> int | float:
        if not math.isfinite(float(found[0])):
            raise Unreadable("a number is too large")
        return float(found[0]) if found["point"] or found["bare"] or found["power"] else int(found[0])

    def _string(self) -> str:
        for quote in _GEMMA_QUOTES:
            if self.take(quote):
                return self.until(quote)
        quote, pieces = self.text[self.position], []
        self._repair("single quotes", quote == "'" and not self.python)
        self.position += 1
        while True:
            plain = self.match(_PLAIN[quote])
            assert plain
            pieces.append(plain[0])
            self._repair("line break in a string", "\n" in plain[0])
            if self.position >= len(self.text):
                raise self.fault(f"expected a closing {quote}")
            self.position += 1
            if self.text[self.position - 1] == quote:
                break
            pieces.append(self._escape())
        try:  # joins the halves of a character that JSON writes as two escapes
            return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise Unreadable("a string holds half a character") from None

    def _escape(self) -> str:
        if code := self.match(_CODE_POINT):
            return chr(int(code[1] or code[2] or code[3], 16))
        if (letter := self.text[self.position : self.position + 1]) in _ESCAPES:
            self.position += 1
            return _ESCAPES[letter]
        self._repair("stray backslash")
        return "\\"

    def _repair(self, what: str, needed: bool = True) -> None:
        if needed:
            self.repairs[what] = None


def read_literal(text: str) -> Any:
    """The one value that is the whole of `text`."""
    scanner = Scanner(text)
    value = scanner.value()
    if not scanner.at_end:
        raise scanner.fault("expected one plain value")
    return value
