"""The leaderboard with 100 and 1,000 runs of 200 episodes on disk: `python -m perf.board`.

One run of a scripted server is copied under other names, with random scores, so that each entrant has five tasks.
Opening is reading the folder, ranking, the verdict, the table and the plots: all but the browser's own drawing.
A filter's time is the median of five tries.
"""

import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import toolboard
from perf.scripted import start_server
from toolboard.analysis.decision import decide
from toolboard.analysis.query import Query
from toolboard.store.folder import RunFolder
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.views.leaderboard import board_table
from toolboard.views.plots import plots
from toolboard.views.verdict import verdict_panel

TASKS = 5


def fill(folder: Path, model: Run, runs: int) -> None:
    rng, cases = random.Random(0), model.folder.cases()
    lines = [
        [each.model_copy(update={"scores": each.scores | {"correct": score}}).model_dump_json() for score in (0.0, 1.0)]
        for each in model.episodes()
    ]
    for number in range(runs):
        entrant = model.info.entrant.model_copy(update={"model": f"model-{number // TASKS}"})
        info = model.info.model_copy(update={"entrant": entrant, "task": f"task-{number % TASKS}"})
        skill = random.Random(number // TASKS).random()
        text = "".join(pair[rng.random() < skill] + "\n" for pair in lines)
        (RunFolder.create(folder, info, cases).path / "episodes.jsonl").write_text(text, encoding="utf-8")


def seconds_to_show(results: Results, query: Query) -> float:
    start = time.perf_counter()
    decision = decide(results.scan()[0], query)
    verdict_panel(decision), board_table(decision.board), json.dumps(plots(decision.board))
    return time.perf_counter() - start


def main() -> None:
    for runs in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"endpoint": start_server(), "split": "generated", "limit": 200}
            fill(Path(folder), toolboard.run("m", "multiverse-math", results=f"{folder}/.model", **settings), runs)
            cold = seconds_to_show(Results(folder), Query())
            warm = seconds_to_show(results := Results(folder), Query())
            queries = (Query(search="model-1"), Query(tasks=["task-0", "task-1"]), Query(strategies=["react"]))
            filtered = max(statistics.median(seconds_to_show(results, query) for _ in range(5)) for query in queries)
        print(
            f"{runs} runs: {cold:.2f} s with no summaries; {warm:.2f} s with them ({cold / warm:.0f} × as fast); "
            f"{filtered:.2f} s for the slowest filter ({cold / filtered:.0f} ×)",
            flush=True,
        )


if __name__ == "__main__":
    main()
