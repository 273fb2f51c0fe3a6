"""Which evaluator's and which judge's scores a run shows. A score belongs to its scorer, so two are never mixed.

Under each name stands the version that last finished going over the run. A newer one takes its place only when done.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from toolboard.records import Case, Episode, JudgeReport, RunInfo, ScorerPass, ScoreSheet
from toolboard.records.identity import key_hash

Key = tuple[str, int]
BUILT_IN = "built-in"


class Sheets:
    def __init__(
        self, info: RunInfo, sheets: Sequence[ScoreSheet], stored: Sequence[Case], corrected: Mapping[str, Case]
    ) -> None:
        self._evaluators_come_first = info.entrant.target is not None
        self._awaits_grading = info.awaits_grading
        self.passes = _passes(info, sheets)
        self.shown = {each.source: each for each in sorted(self.passes, key=lambda each: each.finished)}
        self.owners: dict[str, ScorerPass] = {}
        """By the name of the score, once `add_to` has met it."""
        self.better: dict[str, str | float] = {}
        self._outdated: set[str] = set()
        self._sheets: dict[tuple[str, str], dict[Key, ScoreSheet]] = defaultdict(dict)
        self._names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        cases = {case.id: case for case in stored} if sheets else {}
        keys = {name: key_hash(corrected.get(name, case)) for name, case in cases.items()}
        for sheet in sheets:
            # A sheet of format 1 names no key, and went by the one that was stored.
            if sheet.key == keys.get(sheet.case_id) or not (sheet.key or sheet.case_id in corrected):
                self._sheets[sheet.source, sheet.version][sheet.case_id, sheet.trial] = sheet
                self._names[sheet.source, sheet.version] |= dict.fromkeys(sheet.scores)
        for sheet in sheets:
            is_shown = self.shown[sheet.source].version == sheet.version
            if is_shown and (sheet.case_id, sheet.trial) not in self.of(sheet.source, sheet.version):
                self._outdated.add(sheet.source)

    def of(self, source: str, version: str) -> dict[Key, ScoreSheet]:
        """The sheets of one scorer, but for those that went by an answer key which has been corrected since."""
        return self._sheets[source, version]

    @property
    def judges(self) -> dict[str, JudgeReport]:
        return {source: each.judge for source, each in self.shown.items() if each.judge}

    def unfinished(self, episodes: int) -> list[str]:
        notes = [
            f"{source} has not seen the corrected answer keys; rescore the run with it."
            for source in sorted(self._outdated)
        ]
        for source, latest in {each.source: each for each in self.passes}.items():
            who = f"{source} by {latest.judge.model}" if latest.judge else source
            done = len(self.of(source, latest.version))
            if not latest.finished:
                earlier = "" if self.shown[source] is latest else " The scores shown are the earlier scorer's."
                notes.append(f"Scoring {who} is unfinished, at {done} of {episodes} episodes.{earlier}")
            elif done < episodes and source not in self._outdated and not self._awaits_grading:  # the run has grown
                notes.append(f"Scoring {who} covers only {done} of {episodes} episodes; rescore the run with it.")
        return notes

    def add_to(self, episode: Episode) -> Episode:
        for scorer in self.shown.values():
            if sheet := self.of(scorer.source, scorer.version).get(episode.key):
                episode = self._with_sheet(episode, self._ungraded(sheet) if sheet.failed else sheet, scorer)
        return episode

    def _ungraded(self, failed: ScoreSheet) -> ScoreSheet:
        """With every name that its scorer gives elsewhere, so that no other score of that name stands in for it."""
        names = self._names[failed.source, failed.version]
        return failed.model_copy(update={"scores": names | failed.scores})

    def _with_sheet(self, episode: Episode, sheet: ScoreSheet, scorer: ScorerPass) -> Episode:
        """No score replaces another: where a name is taken, one of the two gets its scorer's name added.

        That is the later one, but for a user's function, whose evaluators keep their names as they do in LangSmith.
        """
        clashes = (episode.scores.keys() | episode.categories.keys()) & {*sheet.scores, *sheet.categories}
        yielding = {name for name in clashes if self._evaluators_come_first and self.owners.get(name, scorer) is scorer}
        old = {name: f"{name} ({BUILT_IN})" for name in yielding}
        new = {name: f"{name} ({sheet.source})" for name in clashes - yielding}
        changes: dict[str, Any] = {
            field: {old.get(name, name): value for name, value in getattr(episode, field).items()}
            | {new.get(name, name): value for name, value in getattr(sheet, field).items()}
            for field in ("scores", "categories", "explanations")
        }
        if "correct" in yielding and episode.outcome != "raised":
            changes |= {"failure": None, "failure_step": None, "close_call": False}
        elif "correct" in yielding:  # an evaluator finds nothing to look at, and the case would drop out of the mean
            changes["scores"] |= {"correct": 0.0}
        self.owners |= {new.get(name, name): scorer for name in (*sheet.scores, *sheet.categories)}
        self.better |= {new.get(name, name): better for name, better in sheet.better.items()}
        return episode.model_copy(update=changes)


def _passes(info: RunInfo, sheets: Sequence[ScoreSheet]) -> list[ScorerPass]:
    """Format 1 kept no list of passes. One of its own is finished if it covers all that any of its versions does."""
    listed = {(each.source, each.version) for each in info.passes}
    covered: dict[tuple[str, str], set[Key]] = {}
    for sheet in sheets:
        scorer = sheet.source, sheet.version
        covered[scorer] = covered.pop(scorer, set())
        covered[scorer].add((sheet.case_id, sheet.trial))
    reports = {(source, report.version): report for source, report in info.judges.items()}
    for scorer in reports:
        covered[scorer] = covered.pop(scorer, set())

    def is_finished(source: str, keys: set[Key]) -> bool:
        return bool(keys) and all(keys >= others for (name, _), others in covered.items() if name == source)

    unlisted = [
        ScorerPass(
            source=source, version=version, judge=reports.get((source, version)), finished=is_finished(source, keys)
        )
        for (source, version), keys in covered.items()
        if (source, version) not in listed
    ]
    return [*unlisted, *info.passes]
