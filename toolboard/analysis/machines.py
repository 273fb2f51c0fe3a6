"""Whose times can be compared. They depend on the machine, so the board goes by one: the user's own, if it is known."""

from collections import Counter
from collections.abc import Collection, Sequence

from toolboard.store.run import Run

SEVERAL = "several machines"


def is_hosted(run: Run) -> bool:
    """Toolboard ran the model itself. A server's or a function's time is its caller's, wherever it may run."""
    entrant = run.info.entrant
    return not (entrant.endpoint or entrant.target or run.info.is_log)


def main_machine(runs: Sequence[Run], columns: Collection[str]) -> str:
    """The one that most entrants were run on, and of equals the newest. Empty where the user has used none."""
    own = [run for run in runs if not run.is_reference and not run.info.is_log]
    hosted = list(filter(is_hosted, own or runs))
    shown = [run for run in hosted if run.column in columns] or hosted
    counts = Counter(hardware for hardware, _ in dict.fromkeys((run.hardware, run.entrant_id) for run in shown))
    return max(counts, key=counts.__getitem__, default="")


def machine_of(runs: Sequence[Run]) -> str:
    hardware = {run.hardware for run in runs}
    return SEVERAL if len(hardware) > 1 else next(iter(hardware), "")
