"""A model that plays the user, from a case's goal and private facts.

A message that would fail a fair agent is not passed on. The model tries again, and then the episode goes unscored.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from threading import Event

from toolboard.errors import ModelError, ToolboardError
from toolboard.llm.chat import ChatModel, Message, Request
from toolboard.records import Case, Entrant, Sampling, fingerprint
from toolboard.scoring.agreement import agreement_in, seeks_leave
from toolboard.scoring.conduct import words_of_tool
from toolboard.targets.replies import answer_in
from toolboard.text import requests_in, words

USER_REVISION = 1
"""Raise this when the wording here changes: runs from before and after are not compared."""

END = "[END]"
_TEMPERATURES = (0, 0.7, 0.7)
_MOST_TOKENS = 200
_EVERYDAY = {"get", "give", "send", "make", "change", "find", "do", "set", "add", "check"}
_MOST_REPEATS = 2
"""Rather than say a thing once more than this, it leaves. A yes may come any number of times."""
_INSTRUCTIONS = f"""You play a customer who is chatting with an agent. You are never the agent.
Write only the customer's next message, in one or two short sentences.
Give a fact only when the agent asks for it, exactly as it is written. Never make up a fact.
Ask for nothing beyond your goal, and make no small talk.
If the agent asks you to confirm what you want, say yes. If it offers something else, say no.
When your goal is met, or the agent has said that it cannot be, write {END} and nothing else."""
_CUE = f"If nothing of your goal is left to do, write {END}. Otherwise write the customer's next message."
_LABEL = re.compile(r"(?im)^\W*(customer|agent)\W*:\**")
_OWN_LABEL = re.compile(r"(?i)\A\W*customer\W*:\**")
_REMARK = re.compile(r"(?is)\n\n[^\n]*\bthe agent\b.*")
_DETAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\w*\d{3,}\w*")


@dataclass(frozen=True)
class UserModel:
    model: ChatModel

    @property
    def identity(self) -> Entrant:
        info = self.model.info
        found = {name: getattr(info, name) for name in ("revision", "endpoint", "precision", "quantisation")}
        return Entrant(model=info.name, prompt_revision=USER_REVISION, **found)

    def speak(self, case: Case, said: list[Message], seed: str, cancel: Event) -> str | None:
        """Its next message, or None if it leaves."""
        for attempt, temperature in enumerate(_TEMPERATURES):
            request = Request(
                _prompt(case, said),
                max_tokens=_MOST_TOKENS,
                thinking=0,
                sampling=Sampling(temperature=temperature),
                seed=int(fingerprint(["user", seed, len(said), attempt]), 16),
                stop=["\nAgent:"],
                cancel=cancel,
            )
            try:
                completion = self.model.chat(request)
            except ModelError as error:
                raise ModelError(f"The user's model could not be asked. {error}") from error
            text = _OWN_LABEL.sub("", answer_in(completion.text)[1] or "").strip()
            text = _REMARK.sub("", text).strip('"')
            message = text.replace(END, "").strip()
            # One that says "Yes, go ahead. [END]" has not seen the agent act yet.
            leaves = END in text and not (message and (requests_in(said[-1]["content"]) or agreement_in(message)))
            repeats = sum(turn["content"] == message for turn in said)
            leaves = leaves or (repeats >= _MOST_REPEATS and not agreement_in(message))
            fault = "was cut off" if completion.finish != "stop" else _fault(case, said, None if leaves else message)
            if not fault:
                return None if leaves else message
        raise ToolboardError(f"The user's model {fault}, which is no fault of the agent's; choose a stronger one.")


def _prompt(case: Case, said: list[Message]) -> list[Message]:
    """The chat is quoted, so that the model never sees the customer's words as turns of an assistant."""
    facts = "\n".join(f"- {fact}" for fact in case.user_facts) or "- none"
    chat = "\n".join(f"{'Customer' if turn['role'] == 'user' else 'Agent'}: {_quoted(turn)}" for turn in said)
    asked = f"Your goal: {case.user_goal}\nYour facts:\n{facts}\n\nThe chat so far:\n{chat}"
    return [
        {"role": "system", "content": _INSTRUCTIONS},
        {"role": "user", "content": f"{asked}\n\n{_CUE}"},
    ]


def _quoted(turn: Message) -> str:
    return "[an image] " * len(turn.get("images", ())) + str(turn["content"])


def _fault(case: Case, said: list[Message], message: str | None) -> str:
    heard, own = said[-1]["content"], [turn["content"] for turn in said[1:] if turn["role"] == "user"]
    if message is None or message in own:
        is_owed = requests_in(heard) and not _has_answered(case, heard, own)
        return "did not answer the agent's question" if is_owed else ""
    if not message:
        return "said nothing"
    if _LABEL.search(message) or message == heard.strip():
        return "spoke as the agent"
    given = " ".join([case.user_goal or "", *case.user_facts, case.question]).casefold()
    if wish := _action_in(message, case.rules.never_call, apart_from=f"{given} {heard.casefold()}"):
        return f"brought up {wish!r}, which is beyond its goal"
    unwanted = set(case.rules.needs_agreement) - set(case.expected_steps) if case.expected_steps is not None else ()
    if (wish := _action_in(heard, unwanted)) and agreement_in(message, heard, [wish]):
        return f"agreed to {wish!r}, where the case has the user say no"
    known = " ".join([given, *(turn["content"] for turn in said)]).casefold()
    invented = next((each for each in _DETAIL.findall(message) if each.casefold() not in known), None)
    return f"made up {invented[:40]!r}" if invented else ""


def _has_answered(case: Case, heard: str, own: list[str]) -> bool:
    """Whether it has answered a question of this kind before, and so may tire of an agent that keeps asking."""
    if seeks_leave(heard):
        return any(agreement_in(each) is not None for each in own)
    details = _DETAIL.findall(" ".join(case.user_facts).casefold())
    return any(each in " ".join(own).casefold() for each in details) if details else bool(own)


def _action_in(text: str, tools: Iterable[str], apart_from: str = "") -> str | None:
    """The word by which it speaks of one of these tools."""
    actions = (word for tool in sorted(tools) for word in words_of_tool(tool) if word not in _EVERYDAY)
    return next((each for each in actions if f" {each}" in f" {words(text)}" and each not in apart_from), None)
