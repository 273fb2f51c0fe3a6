"""LangChain's documents and messages as data that can be stored, and back again for evaluators."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

_KIND = "__langchain__"
_DEEPEST = 8


class _Fields(dict[str, Any]):
    """A pydantic model or a dataclass is stored as a dict, and an evaluator still reads it as `result.name`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def unpacked(value: Any) -> Any:
    """With LangChain's documents and messages as objects again."""
    if isinstance(value, dict) and _KIND in value:
        return Document(**value["value"]) if value[_KIND] == "document" else messages_from_dict([value["value"]])[0]
    if isinstance(value, dict):
        return _Fields({key: unpacked(item) for key, item in value.items()})
    return [unpacked(item) for item in value] if isinstance(value, list) else value


def packed(value: Any, depth: int = 0) -> Any:
    if isinstance(value, Document):
        return {_KIND: "document", "value": value.model_dump(exclude={"type"})}
    if isinstance(value, BaseMessage):
        return {_KIND: "message", "value": message_to_dict(value)}
    if depth < _DEEPEST and isinstance(value, dict):
        return {key: packed(item, depth + 1) for key, item in value.items()}
    return (
        [packed(item, depth + 1) for item in value] if depth < _DEEPEST and isinstance(value, list | tuple) else value
    )
