"""What a function or a service is given, and what it returned: its answer, passages, calls and the rest."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import BaseModel, JsonValue

from toolboard.errors import ToolboardError
from toolboard.llm.adaptation import encode_arguments
from toolboard.llm.chat import Message
from toolboard.records import Case, Passage, Step
from toolboard.records.image_marks import unmarked, without_files
from toolboard.records.messages import with_image_parts
from toolboard.targets.passages import marked
from toolboard.targets.replies import answer_in
from toolboard.targets.reported_calls import reported_calls
from toolboard.targets.session import Ended, Session
from toolboard.tasks.langchain_values import packed
from toolboard.tasks.values import plain_value

_ANSWERS = ("answer", "output", "response", "result", "text", "content", "reply", "messages")
_CALLS = ("tool_calls", "intermediate_steps")
_PASSAGES = ("context", "contexts", "retrieved_contexts", "documents", "source_documents", "docs")


def request_of(session: Session, messages: Sequence[Message]) -> dict[str, Any]:
    """What it is given: the user's last words, the conversation as OpenAI's API takes it, and a case's own tools."""
    question = next(turn["content"] for turn in reversed(messages) if turn["role"] == "user")
    tools = {"tools": [tool.as_function() for tool in session.case.tools]} if session.case.tools else {}
    sent = [with_image_parts(encode_arguments(turn)) for turn in messages]
    return {"question": question, "messages": sent, **tools}


def own_inputs(case: Case) -> dict[str, Any]:
    """Those of the LangSmith example that it was read from, if it was."""
    inputs: dict[str, Any] = unmarked(case.example_part("inputs"), case.all_images)
    return inputs


def take_result(session: Session, result: Any) -> str | None:
    """Records it in the session, and returns the answer in it: None if it has several keys and none is known to be."""
    result = (
        dict(result) if isinstance(result, BaseModel) and not isinstance(result, BaseMessage | Document) else result
    )
    outputs = result if isinstance(result, dict) and result else {"output": result}
    # An agent returns the messages that it was given, and the run has their images already.
    stored = plain_value(
        without_files(packed(outputs)) if session.case.all_images else packed(outputs), "What the target returned"
    )
    assert isinstance(stored, dict)
    session.outputs = {key: each for key, each in session.outputs.items() if key == "state"} | stored
    session.context = marked(_passages(outputs), session.case)
    session.watcher.on_context(session.context)
    try:
        replies = reported_calls(outputs)
    except ValueError as error:
        if session.case.rules.on_calls:
            raise ToolboardError(f"The calls that the target reported cannot be read: {error}.") from None
        replies = []
    for calls in replies:
        session.steps.append(Step(text="", calls=calls))
    if replies:
        session.steps.append(Step(text=""))
    text = _answer({key: outputs[key] for key in outputs if key not in _CALLS}, stored, session.case)
    if text is None and replies and outputs.keys() <= {*_CALLS, "role"}:
        text = ""
    if text is None:
        session.amend(text=json.dumps(stored, ensure_ascii=False))
        return None
    return take_text(session, text)


def take_text(session: Session, text: str) -> str:
    """Reasoning is split off, as it is from a model's reply."""
    reasoning, answer = answer_in(text)
    session.amend(text=text, reasoning=reasoning, final=answer)
    if answer is None:
        session.amend(fault="cut_off", error="The reasoning was cut off before any reply.")
        raise Ended("cut_off")
    return answer


def _answer(outputs: dict[Any, Any], stored: dict[str, JsonValue], case: Case) -> str | None:
    """Never the whole of several keys: the reference might be found in the context that came with a wrong answer."""
    if isinstance(case.reference, dict) and not outputs.keys() & set(_ANSWERS) - case.reference.keys():
        return json.dumps(stored, ensure_ascii=False)  # the fields of an extraction
    expected = [key for key, value in case.example_part("outputs").items() if value == case.reference]
    others = [key for key in outputs if key not in _PASSAGES]
    key = next((key for key in (*expected, *_ANSWERS, *(others if len(others) == 1 else ())) if key in outputs), None)
    if key is None:
        return None
    value = outputs[key][-1] if key == "messages" and isinstance(outputs[key], list) and outputs[key] else outputs[key]
    if isinstance(value, BaseMessage):
        return str(value.text)
    if isinstance(value, dict) and (key == "messages" or (value.get("role") == "assistant" and value.get("content"))):
        return str(value.get("content") or "")
    plain = stored[str(key)]
    return "" if plain is None else plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _passages(outputs: dict[Any, Any]) -> Sequence[Passage]:
    found = next((outputs[key] for key in _PASSAGES if key in outputs), None)
    passages = []
    for each in found if isinstance(found, list | tuple) else [found]:
        fields = {"text": each.page_content, **each.metadata} if isinstance(each, Document) else each
        fields = fields if isinstance(fields, dict) else {"text": each}
        text = next((fields[key] for key in ("text", "page_content", "content") if key in fields), None)
        if isinstance(text, str) and text:
            passages.append(Passage(text=text, source=str(fields.get("source") or "its own context")))
    return passages
