"""What the model is shown: a question with its passage and options, or a conversation that ends in one."""

from typing import Any

from toolboard.tasks.case_files.chats import Message, read_calls, text_of
from toolboard.tasks.case_files.columns import bare
from toolboard.tasks.case_files.conventions import CONTEXTS, Conventions
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import as_text, parsed

_MAY_DECLINE = "If the context does not give the answer, say that you do not know."


def take_reply(draft: Draft) -> None:
    """A chat that ends with the assistant's turn holds its own answer: calls as a `solution`, or text as `output`."""
    fields, messages = draft.fields, draft.fields.get("messages", [])
    asked = [text_of(turn) for turn in messages if turn["role"] == "user"]
    if messages and "question" in fields:
        if as_text(fields["question"]).strip() not in [each.strip() for each in asked]:
            fields["history"] = [*fields.get("history", ()), *fields.pop("messages")]
            return
        del fields["question"]
    # ShareGPT's chats often break off after a question that nobody answered.
    answered = fields["rules"] or draft.headers.keys() & {"reference", "answers", "output", "solution"}
    if (
        draft.header("messages") == "conversations"
        and len(asked) > 1
        and messages[-1]["role"] == "user"
        and not answered
    ):
        messages.pop()
    if not messages or messages[-1]["role"] != "assistant":
        return
    reply = messages.pop()
    if reply.get("images"):
        raise ValueError("the assistant's reply holds an image; only the user's turns and a tool's can")
    if reply.get("tool_calls"):
        if not fields.get("tools"):
            raise ValueError("the chat ends in a call, but has no `tools` for the model to choose from; add them")
        fields.setdefault("solution", read_calls(reply["tool_calls"]))
        fields.setdefault("order_matters", len(fields["solution"]) < 2)
    elif "output" not in draft.headers:
        fields["output"] = text_of(reply)
        if fields.get("tools"):
            fields.setdefault("solution", [])


def compose(draft: Draft, conventions: Conventions, options: str = "") -> None:
    """Leaves `question`, or else `messages` where there is more than the user's one turn."""
    fields = draft.fields
    messages: list[Message] = [*fields.pop("history", ()), *fields.pop("messages", ())]
    if text := _question(draft):
        messages.append({"role": "user", "content": text})
    elif messages and all(turn["role"] == "system" for turn in messages):  # as many of OpenAI's evals ask
        messages[-1] = {**messages[-1], "role": "user"}
    turn = next((turn for turn in reversed(messages) if turn["role"] == "user"), None)
    if turn is None or not (text := text_of(turn)):
        raise ValueError("there is no question; fill it in, or remove the row")
    if options and options not in text:
        text += f"\n\n{options}\n\nAnswer with the letter alone."
    contexts = {role: _passages(fields.pop(role)) for role in CONTEXTS if role in fields}
    if found := next((contexts[role] for role in reversed(CONTEXTS) if contexts.get(role)), None):
        draft.rest.setdefault("context", found)  # for a judge
    shown = [each for role, each in contexts.items() if role not in conventions.hidden and each and each not in text]
    if shown:
        text = "Context:\n" + "\n\n".join(dict.fromkeys(shown)) + f"\n\nQuestion: {text}"
        text += f"\n\n{_MAY_DECLINE}" if conventions.may_decline else ""
    turn["content"] = fields.pop("prefix", "") + text + fields.pop("suffix", "")
    if (system := as_text(fields.pop("system", ""))) and system != messages[0]["content"]:
        messages.insert(0, {"role": "system", "content": system})
    if len(messages) == 1 and turn.get("images"):
        fields["images"] = [*fields.get("images", ()), *turn["images"]]
    fields.update({"messages": messages} if len(messages) > 1 else {"question": turn["content"]})


def _question(draft: Draft) -> str:
    fields = draft.fields
    instruction, question = (as_text(fields.pop(role, "")) for role in ("instruction", "question"))
    if variables := fields.pop("variable", None):
        labelled = {name: as_text(value) for name, value in {**variables, draft.header("question"): question}.items()}
        question = "\n".join(f"{bare(name)}: {text}" for name, text in labelled.items() if text)
    return "\n\n".join(filter(None, [instruction, question]))


def _passages(value: Any) -> str:
    """From text, a list of texts, documents, or HotpotQA's titles with their sentences."""
    value = parsed(value) if isinstance(value, str) and value.startswith(("['", '["', "[]")) else value
    if isinstance(value, dict):
        if isinstance(value.get("title"), list) and isinstance(value.get("sentences"), list):
            return _passages([list(pair) for pair in zip(value["title"], value["sentences"], strict=False)])
        return as_text(next((value[key] for key in ("page_content", "text", "content") if key in value), value))
    if not isinstance(value, list):
        return as_text(value)
    if len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], list):
        return f"{value[0]}: " + " ".join(as_text(sentence).strip() for sentence in value[1])
    return "\n\n".join(filter(None, map(_passages, value)))
