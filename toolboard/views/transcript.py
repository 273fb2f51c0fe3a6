"""An episode as Thought, Action and Observation: while it runs, and afterwards with its scores."""

import json
import re
from collections.abc import Sequence
from typing import Any

from toolboard.analysis.judges import judge_warning
from toolboard.analysis.metrics import FAILURES, meaning
from toolboard.records import Case, Episode, Image, Passage, Step, ToolCall, as_text
from toolboard.runs.progress import Live
from toolboard.scoring.extraction import compare_fields
from toolboard.scoring.failures import show_call
from toolboard.store.run import Run
from toolboard.views.markup import Html, fold, join, notices, tag
from toolboard.views.pictures import pictures
from toolboard.views.screen_words import in_screen_words

_LABEL = re.compile(r"(?m)^(Thought|Action|Final Answer):[ \t]*")
_MOST_PASSAGES = 12


def live_log(live: Live, asker: str = "Question") -> Html:
    """The reply that is being written is split at its labels as it comes."""
    first, *rest = _LABEL.split(live.text)
    written = [("Reply", first), *zip(rest[::2], rest[1::2], strict=True)]
    return tag(
        "div.tb-log",
        _line("User" if any(step.user for step in live.steps) else asker, live.question, live.images),
        _passages(live.context),
        (_step(step) for step in live.steps),
        live.reasoning and _line("Reasoning", "…" * (len(live.reasoning) > 400) + live.reasoning[-400:]),
        tag(
            "div.tb-step.writing",
            (_line(label, text.strip()) for label, text in written if text.strip()),
            tag("i.tb-caret"),
        ),
    )


def transcript(
    episode: Episode, case: Case | None = None, run: Run | None = None, marked: int | None = None, prompts: bool = True
) -> Html:
    """With its case, it also shows what was expected, and the reason for each score. `marked` is a step to stress."""
    texts = episode.prompts if case and prompts else [None] * len(episode.steps)
    history = case.conversation if case else []
    asked = max((place for place, turn in enumerate(history) if turn["role"] == "user"), default=0)
    before, after = history[:asked], history[asked + 1 :]
    return tag(
        "div.tb-log",
        map(_history_line, before),
        _line("User" if episode.has_user else "Question", episode.question, episode.images),
        map(_history_line, after),
        _passages(episode.context),
        (
            _step(
                step,
                "differs here"
                if number == marked
                else "went wrong here"
                if number == episode.failure_step and not marked
                else "",
                _raw(step, prompt) if case else None,
            )
            for number, (step, prompt) in enumerate(zip(episode.steps, texts, strict=True), 1)
        ),
        len(episode.outputs) > 1
        and fold("All that it returned", tag("pre", json.dumps(episode.outputs, indent=1, ensure_ascii=False))),
        episode.traceback and tag("pre", episode.traceback),
        _result(episode),
        case and _expected(case, episode),
        case and _scores(episode, run),
    )


def chat_log(episodes: Sequence[Episode], live: Live | None) -> Html:
    """The playground's turns so far, and the one that is being played."""
    turns = (
        tag(
            "div.tb-log.tb-turn",
            _line("User", each.question, each.images),
            _passages(each.context),
            map(_step, each.steps),
            each.outcome != "answered" and _result(each),
        )
        for each in episodes
    )
    return tag("div.tb-follow", tag("div", turns, live and tag("div.tb-turn", live_log(live, "User"))))


def result_of(episode: Episode) -> tuple[str, str]:
    """A class, and a few words."""
    correct = episode.scores.get("correct")
    if correct is None:
        return (
            ("unscored", "! not scored")
            if episode.outcome == "error"
            else ("ungraded", episode.outcome.replace("_", " "))
        )
    return ("right", "✓ right") if correct else ("wrong", f"✗ {(episode.failure or 'wrong').replace('_', ' ')}")


def _history_line(turn: dict[str, Any]) -> Html:
    """A turn of the conversation that came with the case."""
    calls = [show_call(ToolCall(**call["function"]), 2000) for call in turn.get("tool_calls", ())]
    return _line(turn["role"].capitalize(), "\n".join(filter(None, [turn["content"], *calls])), turn.get("images", ()))


def _line(label: str, text: object, images: Sequence[Image] = ()) -> Html:
    return tag(f"div.tb-line.{label.lower().split()[0]}", tag("span", label), tag("div", pictures(images), text))


def _step(step: Step, flag: str = "", raw: Html | None = None) -> Html:
    unread = not step.calls and step.final is None
    return tag(
        "div.tb-step" + ".flagged" * bool(flag),
        flag and tag("span.tb-flag", flag),
        step.reasoning and _line("Reasoning", fold(f"{step.reasoning_tokens or 'Some'} tokens", step.reasoning)),
        step.thought and not unread and _line("Thought", step.thought),
        unread and step.text and _line("Reply", step.text),
        (
            join(
                _line("Action", show_call(call, 2000)),
                call.observation
                and _line("Observation" if call.ok else "Error", call.observation.removeprefix("Error: "), call.images),
                call.is_unseen and notices(["The model was not shown this image, as it cannot see."], "warning"),
            )
            for call in step.calls
        ),
        step.error and not step.calls and _line("Error", step.error),
        step.final is not None and _line("Final Answer" if step.user is None else "Answer", step.final),
        raw,
        step.user is not None and _line("User", step.user),
    )


def _raw(step: Step, prompt: str | None) -> Html:
    """A function, a service or a log has no counts and no time of its steps."""
    parts = ["Raw reply and prompt" if prompt else "Raw reply"]
    if step.prompt_tokens or step.completion_tokens:
        read = f"{step.prompt_tokens or '?'} tokens in ({step.cached_tokens or 0} reused)"
        parts.append(f"{read}, {step.completion_tokens or '?'} out")
    if step.seconds:
        parts.append(f"{step.seconds:.1f} s")
    if step.repairs:
        parts.append(f"repaired: {', '.join(step.repairs)}")
    return fold(" · ".join(parts), tag("pre", step.text), prompt and tag("pre.prompt", prompt))


def _passages(passages: Sequence[Passage]) -> Html:
    shown = passages if len(passages) <= _MOST_PASSAGES else [each for each in passages if each.holds_answer]
    return join(
        len(shown) < len(passages) and _line("Passages", f"{len(passages)} in all; those with the answer follow."),
        (
            _line(
                "Passage",
                tag(
                    "div.tb-passage" + ".holds" * each.holds_answer,
                    tag(
                        "small",
                        each.source,
                        each.page and f", page {each.page}",
                        each.holds_answer and tag("b", " ★ holds the answer"),
                    ),
                    each.image and pictures([each.image]),
                    each.text,
                ),
            )
            for each in shown[:_MOST_PASSAGES]
        ),
    )


def _result(episode: Episode) -> Html:
    kind, words = result_of(episode)
    mark = episode.mark is not None and tag("span.tb-tag", f"you marked it {'right' if episode.mark else 'wrong'}")
    reason = episode.error or episode.explanations.get("correct")
    if reason and episode.outcome == "error":  # any other's is the entrant's own text
        reason = in_screen_words(reason)
    return tag(
        f"div.tb-result.{kind}",
        tag("b", words, title=FAILURES.get(episode.failure or "")),
        reason and f" · {reason}",
        episode.close_call and tag("span.tb-tag", "close call", title="The grader was unsure. Check it, and mark it."),
        mark,
    )


def _expected(case: Case, episode: Episode) -> Html:
    fields = [name for name in episode.scores if name.startswith("field.")]
    if paths := {name.removeprefix("field."): episode.explanations.get(name, "") for name in fields}:
        rows = (
            tag(
                "tr",
                tag("th", path),
                (tag("td", json.dumps(value, ensure_ascii=False)) for value in values),
                tag("td.number", _value(episode.scores[f"field.{path}"])),
            )
            for path, *values in compare_fields(case.reference, episode.output, paths)
        )
        return tag(
            "table.tb-facts", tag("tr", (tag("th", name) for name in ("Field", "Expected", "Extracted", ""))), rows
        )
    calls = [show_call(call) for call in case.solution or ()] or case.expected_steps
    facts = {
        "Expected answer": case.reference_text,
        "Also right": "\n".join(map(as_text, case.answers)),
        "Expected calls": calls and "\n".join(calls) + "\n(in any order)" * (not case.order_matters and len(calls) > 1),
        "The user's goal": case.user_goal,
        "Rules": case.rules.given() and json.dumps(case.rules.given(), ensure_ascii=False),
    }
    return tag(
        "table.tb-facts", (tag("tr", tag("th", name), tag("td", value)) for name, value in facts.items() if value)
    )


def _scores(episode: Episode, run: Run | None) -> Html:
    values = {name: _value(value) for name, value in episode.scores.items() if not name.startswith("field.")}
    rows = (
        tag(
            "tr",
            tag("th", name, title=meaning(name)),
            tag("td.number", value),
            tag("td", episode.explanations.get(name), run and notices([judge_warning(run, name)], "warning")),
        )
        for name, value in (values | episode.categories).items()
    )
    return tag("table.tb-facts", rows)


def _value(score: float | None) -> str:
    return "ungraded" if score is None else f"{score:.3g}"
