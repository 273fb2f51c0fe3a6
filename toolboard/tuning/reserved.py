"""The cases that tunings have held out, which nothing may be trained on."""

from collections.abc import Callable, Sequence

from toolboard.records import Case
from toolboard.records.identity import case_hashes
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.tuning.journal import tunings_in
from toolboard.tuning.split import Seen


def held_out_test(runs: Sequence[Run], among: Sequence[Run]) -> Callable[[Case], bool]:
    """Whether a case of the runs `among` asks what a held-out case asks, in any world and in nearly any words.

    A held-out run has such cases. The journal also knows them before that run begins, and after it is deleted.
    """
    groups = {run.summary.cases: run.folder.cases() for run in runs if run.info.held_out}
    places = {run.folder.path.parent for run in runs}
    journals = (journal for place in places for journal in tunings_in(Results(place)).values())
    if unplayed := {frozenset(journal.held_out) for journal in journals} - groups.keys():
        known = {case_hashes([case], run.info.family)[0]: case for run in among for case in run.folder.cases()}
        groups |= {hashes: [known[each] for each in hashes & known.keys()] for hashes in unplayed}
    sets = [*map(_all_seen, groups.values())]
    return lambda case: any(case in seen for seen in sets)


def _all_seen(cases: Sequence[Case]) -> Seen:
    seen = Seen(cases, has_tools=False)
    for case in cases:
        seen.add(case)
    return seen
