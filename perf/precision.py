"""Plays the same cases in fp32 and in bf16, and prints what bf16 does to the time and to the scores.

python -m perf.precision [--model M] [--task T] [--limit N]
"""

import argparse
import tempfile

import torch

import toolboard
from toolboard.llm.hardware import describe_hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--task", default="multiverse-math")
    parser.add_argument("--limit", type=int, default=100, help="how many generated cases")
    options = parser.parse_args()

    features = [name for name, has in torch.cpu.get_capabilities().items() if "bf16" in name and has]
    print(f"{options.model} on {describe_hardware()}; the CPU's bf16 arithmetic: {', '.join(features) or 'none'}")
    played, seconds = [], []
    for precision in ("fp32", "bf16"):
        with tempfile.TemporaryDirectory() as results:
            settings = {"split": "generated", "limit": options.limit, "max_steps": 4, "results": results}
            run = toolboard.run(options.model, options.task, precision=precision, **settings)
            played.append(sorted(run.episodes(), key=lambda episode: episode.case_id))
            seconds.append(run.summary.seconds)
        right = sum(episode.scores["correct"] == 1 for episode in played[-1])
        print(f"{precision}: {right} of {len(played[-1])} correct, in {seconds[-1]:.1f} s", flush=True)

    pairs = list(zip(*played, strict=True))
    same = sum([step.text for step in full.steps] == [step.text for step in half.steps] for full, half in pairs)
    changes = [(half.scores["correct"] == 1) - (full.scores["correct"] == 1) for full, half in pairs]
    print(f"bf16 is {seconds[0] / seconds[1]:.2f} times as fast. {same} of {len(pairs)} episodes are word for word.")
    print(f"It gains {changes.count(1)} cases and loses {changes.count(-1)}.")


if __name__ == "__main__":
    main()
