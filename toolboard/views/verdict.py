"""A decision's verdict, in a page and as plain text; and the report that opens an exported page."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from toolboard.analysis.board import ON_OTHER_CASES, Row
from toolboard.analysis.decision import Decision
from toolboard.analysis.metrics import FAILURES
from toolboard.analysis.wording import limits
from toolboard.planning.commands import command_line
from toolboard.planning.settings import options_of, several
from toolboard.records import Episode
from toolboard.store.run import Run
from toolboard.text import counted, excerpt
from toolboard.usercode.references import in_code
from toolboard.views.markup import Html, fold, join, tag

_MOST_UNFOLDED = 6


def verdict_lines(decision: Decision) -> list[str]:
    left_out = [f"Left out: {line}" for line in _left_out(decision)]
    return [decision.sentence, *decision.caveats, *left_out, *decision.trade_offs]


def verdict_panel(decision: Decision) -> Html:
    return _panel(decision, {"Left out": _left_out_list(decision), "Trade-offs": _lines(decision.trade_offs)})


def report(decision: Decision, mistakes: Sequence[Episode]) -> Html:
    """`mistakes` are a few episodes that the entrant of whom the verdict speaks got wrong."""
    board, subject = decision.board, decision.subject
    # A file's name is in both its column and the description of its cases.
    cases = [f"{name.partition(': ')[0]}: {group.description}" for name, group in board.columns.items()]
    commands = [_to_repeat(run) for run in subject.runs] if subject else []
    parts = {
        "Limits": _lines([limits(decision.query)]),
        "Cases": _lines([f"Scored by {board.metric} on {'; '.join(cases)}."] if cases else []),
        "Left out": _left_out_list(decision) or _lines(["Nobody."]),
        "Trade-offs": _lines(decision.trade_offs),
        "Still wrong": _mistakes(subject, mistakes) if subject else Html(),
        "To repeat it": tag("pre", "\n".join([*commands, decision.command])),
    }
    return _panel(decision, parts)


def _to_repeat(run: Run) -> str:
    """A comment, where no command would play the same."""
    options = options_of(run.info.settings)
    if run.info.is_rematch:
        return f"# Run {run.id} is a rematch from the Compare tab. Its cases are in its folder, as cases.jsonl."
    if run.info.held_out and run.info.settings.split != "generated":
        return f"# Run {run.id} is the held-out test of a tuning. Its cases are in its folder, as cases.jsonl."
    if any(isinstance(each, str) and in_code(each) for value in options.values() for each in several(value)):
        return f"# Run {run.id} was made in Python, and is repeated from there."
    return command_line(options)


def _panel(decision: Decision, parts: dict[str, Html]) -> Html:
    shown = [join(tag("dt", name), tag("dd", part)) for name, part in parts.items() if part]
    return tag(
        "div.tb-verdict.decided" if decision.winner else "div.tb-verdict",
        tag("b", decision.sentence),
        (tag("small", caveat) for caveat in decision.caveats),
        tag("dl", shown) if shown else None,
    )


def _lines(texts: Sequence[str]) -> Html:
    return join(tag("p", text) for text in texts)


def _left_out(decision: Decision) -> list[str]:
    by_reason = defaultdict(list)
    for label, reason in decision.left_out:
        by_reason[reason].append(label)
    lines = [f"{', '.join(labels)}: {reason}." for reason, labels in by_reason.items() if reason != ON_OTHER_CASES]
    if others := by_reason[ON_OTHER_CASES]:
        lines.append(f"{counted(len(others), 'reference entrant')} that played other cases.")
    return lines


def _left_out_list(decision: Decision) -> Html:
    lines, count = _lines(_left_out(decision)), len(decision.left_out)
    return fold(f"{count} entrants", lines) if count > _MOST_UNFOLDED else lines


def _mistakes(row: Row, examples: Sequence[Episode]) -> Html:
    scores = [score for run in row.runs for score in run.summary.scores.get("correct", ()) if score is not None]
    if not scores:
        return Html()
    kinds = Counter(label for run in row.runs for label in run.summary.failures if label)
    told = [f"{count} × {label.replace('_', ' ')}. {FAILURES.get(label, '')}" for label, count in kinds.most_common(3)]
    quoted = [
        f"Asked {excerpt(each.question, 120)}: {excerpt(each.explanations.get('correct', ''), 160)[1:-1] or 'wrong'}"
        for each in examples
    ]
    return join(
        tag("p", f"{row.badge.label} got {sum(score < 1 for score in scores)} of {len(scores)} episodes wrong."),
        _lines(told),
        (tag("small", text) for text in quoted),
    )
