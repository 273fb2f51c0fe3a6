"""One request inside the engine."""

from array import array
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import takewhile
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

from toolboard.errors import Cancelled
from toolboard.llm.engine.prefixes import ROOT

if TYPE_CHECKING:  # the engine runs with torch and transformers alone
    from toolboard.llm.vision.viewing import Viewing
    from toolboard.records.images import Image


@dataclass(frozen=True)
class Look:
    """An image as one model sees it."""

    image: "Image"
    viewing: "Viewing"
    text: str
    """What the processor writes in its place."""
    tokens: range
    """Negative, and the same only for the same content and viewing."""
    grid: Any = None
    """Its rows and columns, for a model that places tokens by them."""


class Sequence:
    """`choose` turns a row of logits into a token. `on_token` sees each one, and returns True to stop.

    Both are called on the engine's thread. If either raises, this sequence fails and the others go on.
    """

    def __init__(
        self,
        prompt: Iterable[int],
        max_tokens: int,
        end_tokens: Collection[int],
        choose: Callable[[Any], int],
        on_token: Callable[[int], bool] = lambda token: False,
        cancel: Event | None = None,
        images: Iterable[Look] = (),
    ) -> None:
        self.images = list(images)
        self.both_ways = False
        """Whether a token of an image also reads the later ones of that image."""
        self.tokens = array("q", prompt)
        self.prompt_length = len(self.tokens)
        self.max_length = self.prompt_length + max_tokens
        self.slots = array("q")
        """The cache slot of each token that has been computed."""
        self.root = ROOT
        """The tree of the cache that those are in."""
        self.state: list[Any] = []
        """That of the model's recurrent layers, if it has any, after the first `settled` tokens."""
        self.settled = 0
        self.known = 0
        """How many tokens it was found to share with earlier sequences, whether or not it could skip them."""
        self.cached_tokens = 0
        self.finish: Literal["stop", "length"] | None = None
        self.error: BaseException | None = None
        self.cancel = cancel or Event()
        self.done = Event()
        self._end_tokens, self._choose, self._on_token = end_tokens, choose, on_token

    @property
    def generated(self) -> list[int]:
        return self.tokens[self.prompt_length :].tolist()

    @property
    def over(self) -> bool:
        return self.finish is not None or self.error is not None or self.cancel.is_set()

    def reads_ahead(self, position: int) -> int:
        """How many later tokens the one at this position attends to. They must be in the same pass."""
        if not self.both_ways or position >= self.prompt_length or self.tokens[position] >= 0:
            return 0
        return sum(1 for _ in takewhile(lambda token: token < 0, self.tokens[position + 1 :]))

    def advance(self, logits: Any) -> None:
        try:
            token = self._choose(logits)
            self.tokens.append(token)
            if token in self._end_tokens or self._on_token(token):
                self.finish = "stop"
            elif len(self.tokens) >= self.max_length:
                self.finish = "length"
        except Exception as error:
            self.error = error

    def wait(self) -> None:
        while not self.done.wait(0.1) and not self.cancel.is_set():
            pass
        if self.error is not None:
            raise self.error
        if self.finish is None:
            raise Cancelled
