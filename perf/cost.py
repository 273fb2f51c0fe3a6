"""A default run's figures for one user, against a run at `--concurrency 1`: `python -m perf.cost`.

Each run has a process of its own. The figures of the second are its episodes' own seconds, with nothing estimated.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

import numpy as np

from toolboard.analysis.costs import cost_of
from toolboard.records import Timing
from toolboard.store.results import Results
from toolboard.store.run import Run


def play(arguments: str, results: str) -> Run:
    command = [sys.executable, "-m", "toolboard", "run", *arguments.split(), "--json", "--results", results]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return Results(results).find(json.loads(output)["run_id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", default="-m smollm2-135m -t multiverse-math --split generated --max-steps 2")
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--results", help="A folder in which to keep the two runs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments, results = f"{options.run} --limit {options.limit}", options.results or scratch
        batch, single = play(arguments, results), play(f"{arguments} --concurrency 1", results)
        cost, seconds = cost_of([batch]), [episode.seconds for episode in single.episodes()]
        waits = [each.first_token for each in single.folder.read(Timing) if each.first_token]
        figures = {
            "median (s)": (cost.latency, np.median(seconds)),
            "95th percentile (s)": (cost.latency_p95, np.quantile(seconds, 0.95)),
            "first token (s)": (cost.first_token, np.median(waits)),
            "memory (GB)": ((cost.memory or 0) / 1e9, (single.summary.memory or 0) / 1e9),
        }
        for name, (shown, alone) in figures.items():
            print(f"{name}: {shown or 0:.3f} against {alone:.3f} at --concurrency 1 ({(shown or 0) / alone:.2f} ×)")
        ended = max(episode.started + episode.seconds for episode in batch.episodes())
        added = (batch.folder.path / "timings.jsonl").stat().st_mtime - ended
        print(
            f"Timing {cost.measured} episodes added {added:.1f} s to {batch.summary.seconds:.1f} s "
            f"({added / batch.summary.seconds:.0%})."
        )
        print(
            f"Under load the median was {batch.summary.latency:.1f} s. The peaks with every conversation's cache were "
            f"{(batch.info.peak_memory or 0) / 1e9:.2f} GB, and {(single.info.peak_memory or 0) / 1e9:.2f} GB at "
            f"--concurrency 1. Load average: {os.getloadavg()[1]:.1f}."
        )


if __name__ == "__main__":
    main()
