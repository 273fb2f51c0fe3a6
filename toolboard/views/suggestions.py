"""What to try next, under a run."""

import json
from collections.abc import Sequence

from toolboard.analysis.suggestions import Suggestion, outcome_of
from toolboard.store.run import Run
from toolboard.views.markup import Html, tag


def suggestion_list(run: Run, suggestions: Sequence[Suggestion]) -> Html:
    def line(each: Suggestion) -> Html:
        if each.tried:
            outcome = tag("small", f"{each.action}. {outcome_of(run, each.tried)}")
            return tag("li", tag("span", each.evidence), outcome)
        choice = json.dumps({"run": run.id, "option": each.option})
        return tag("li", tag("span", each.evidence), tag("button", each.action, type="button", data_try=choice))

    if not suggestions:
        return Html()
    can_run = any(each.tried is None for each in suggestions)
    about = can_run and tag("small", " A click starts a new run on the same cases.")
    return tag("div.tb-next", tag("strong", "What to try next"), about, tag("ul", map(line, suggestions)))
