"""A user's function or LangChain Runnable as a target. It is called as LangSmith's `evaluate` calls one."""

import contextlib
import copy
import inspect
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from langsmith import tracing_context

from toolboard.errors import InputError, describe
from toolboard.llm.chat import Message, ModelInfo
from toolboard.records.image_marks import has_own_images
from toolboard.records.images import images_in
from toolboard.targets.outputs import own_inputs, request_of, take_result
from toolboard.targets.session import Ended, Session, Stage
from toolboard.usercode.awaiting import settled

_PACKAGE = str(Path(__file__).parent.parent)
_MOST_TRACEBACK = 20_000


class Function:
    def __init__(self, function: Any, name: str, version: str, trace: bool = False) -> None:
        # One at a time, as nothing says that it is safe on several threads.
        self.info = ModelInfo(name=name, engine="function", hardware="your function", concurrency=1, revision=version)
        self._function, self._trace = function, trace
        self._is_chain = hasattr(function, "invoke")
        self.takes_text = _takes_text(function)
        if not self._is_chain:
            _check_arguments(function, name)

    def open(self, stage: Stage) -> Session:
        return _Call(stage, self)

    def peak_memory(self) -> None:
        return None

    def __call__(self, session: Session, messages: Sequence[Message]) -> Any:
        asked, own = request_of(session, messages), own_inputs(session.case)
        if self.takes_text:
            given: Any = asked["question"]
        elif session.has_user:
            first = session.case.question  # under whichever name the example has it
            given = {key: asked["question"] if value == first else value for key, value in own.items()} | asked
        else:  # a LangSmith example's own inputs, exactly
            given = own or (asked if session.case.messages or session.case.tools else {"question": asked["question"]})
            if "messages" in getattr(self._function, "channels", ()):  # a LangGraph agent
                given = {"messages": asked["messages"], **given}
        if any(images_in(messages)) and not has_own_images(session.case.example_part("inputs")):
            given = {**given, "images": [image.pixels() for image in images_in(messages)]}
        with tracing_context(enabled=self._trace):
            result = settled(self._invoke(copy.deepcopy(given)))
            if inspect.isgenerator(result) or inspect.isasyncgen(result):
                return _joined(list(result) if inspect.isgenerator(result) else settled(_collected(result)))
            return result

    def _invoke(self, given: Any) -> Any:
        if not self._is_chain:
            return self._function(given)
        try:
            return self._function.invoke(given)
        except (TypeError, NotImplementedError) as error:
            if "ainvoke" not in str(error) and "sync invocation" not in str(
                error
            ):  # LangChain's words for "async only"
                raise
        return self._function.ainvoke(given)


class _Call(Session):
    def __init__(self, stage: Stage, function: Function) -> None:
        super().__init__(stage)
        self._function = function

    def respond(self, messages: Sequence[Message]) -> str | None:
        for image in images_in(messages):  # a file that is gone is no fault of the function's
            image.content()
        try:
            result = self._function(self, messages)
        except (Exception, SystemExit) as error:
            raise Ended("raised", describe(error), _traceback(error)) from None
        return take_result(self, result)


def _traceback(error: BaseException) -> str:
    """Without our own frames."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(_PACKAGE)]
    return "".join(shown.format())[-_MOST_TRACEBACK:]


def _takes_text(function: Any) -> bool:
    """Such as a chain that starts with a retriever, or a function whose argument is typed as `str`."""
    with contextlib.suppress(Exception):
        if hasattr(function, "invoke"):
            taken = function.InputType
            return str in (get_args(taken) if get_origin(taken) in (Union, UnionType) else [taken])
        return next(iter(inspect.signature(function).parameters.values())).annotation in (str, "str")
    return False


def _check_arguments(function: Any, name: str) -> None:
    try:
        inspect.signature(function).bind({})
    except TypeError:
        raise InputError(f"The target {name} must be a function of one argument, the dict of inputs.") from None
    except ValueError:  # it has no signature to check
        pass


async def _collected(stream: Any) -> list[Any]:
    return [piece async for piece in stream]


def _joined(pieces: list[Any]) -> Any:
    """What it streamed: text is joined, and of anything else the last counts."""
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces[-1]
