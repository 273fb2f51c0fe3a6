"""The errors that Toolboard raises on purpose. Each message names the cause and the next step."""

import sys


class ToolboardError(Exception):
    """Something went wrong that a sentence explains better than a traceback."""


class InputError(ToolboardError):
    """The user asked for something that cannot be done."""


class ModelError(ToolboardError):
    """The model could not be asked: no memory, a dead server. Never the model's own mistake, so never scored."""


class Cancelled(BaseException):
    """The user stopped the run. Not an `Exception`, so that an agent's own error handling cannot swallow it."""


def describe(error: BaseException) -> str:
    """One line for any exception."""
    if isinstance(error, ToolboardError):
        return str(error)
    # Looked up and not imported, so that the engine runs where there is only torch and transformers.
    if (pydantic := sys.modules.get("pydantic")) and isinstance(error, pydantic.ValidationError):
        return "; ".join(
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]])) for fault in error.errors()
        )
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}".removesuffix(": ")
