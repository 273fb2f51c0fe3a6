"""Prints, for each group of categories, how the two verdicts fall, and where they differ."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from perf.bfcl import multi_turn, single_turn
from perf.bfcl.trials import Trial

GROUPS: dict[str, Callable[[Path], Iterable[Trial]]] = {
    "non-live": partial(single_turn.trials, kinds=single_turn.KINDS),
    "live": partial(single_turn.trials, kinds=single_turn.LIVE_KINDS),
    "multi-turn": multi_turn.trials,
}
MOST_NAMED = 12


def report(trials: Iterable[Trial]) -> None:
    counts: Counter[tuple[str, bool, bool]] = Counter()
    differing = defaultdict(list)
    for trial in trials:
        counts[trial.alteration, trial.ours, trial.theirs] += 1
        if trial.ours != trial.theirs:
            differing[trial.handling, trial.alteration, trial.ours].append(trial.case_id)
    print("| Reply | Both pass | Both fail | Only we pass | Only BFCL passes |\n|---|---|---|---|---|")
    for alteration in sorted({alteration for alteration, *_ in counts}):
        verdicts = ((True, True), (False, False), (True, False), (False, True))
        print(f"| {alteration} | {' | '.join(str(counts[alteration, *each]) for each in verdicts)} |")
    print(f"\nThey differ on {sum(map(len, differing.values())):,} of {counts.total():,} replies:")
    for (handling, alteration, ours), ids in sorted(differing.items()):
        how = f"{alteration} ({handling} here)" if handling else alteration
        named = ", ".join(ids[:MOST_NAMED]) + (", …" if len(ids) > MOST_NAMED else "")
        print(f"- {how}: only {'we pass' if ours else 'BFCL passes'} {len(ids)}: {named}")


def main() -> None:
    if len(sys.argv) < 2 or not (Path(sys.argv[1]) / "bfcl_eval").is_dir():
        sys.exit("Give the folder that holds bfcl_eval; docs/bfcl.md says how to get it.")
    if unknown := set(sys.argv[2:]) - GROUPS.keys():
        sys.exit(f"There is no group called {unknown.pop()}; choose from {', '.join(GROUPS)}.")
    for group in sys.argv[2:] or GROUPS:
        print(f"\n## {group}\n")
        report(GROUPS[group](Path(sys.argv[1])))


if __name__ == "__main__":
    main()
