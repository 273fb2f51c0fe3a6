"""Makes a real run, then replays its requests through the engine and its peers, and prints the ratios.

    python -m perf.engine [--model M] [--llama-server PATH --gguf FILE...] [--inspect] [--every N]

Every peer starts cold, gets the same token ids, and writes the same number of tokens greedily, in fp32 unless its name
says otherwise. An episode's requests go one after another, as in the run. Loading is not timed. A machine's speed
drifts, so the engine is timed before and after each peer, and the ratio is to the mean of the two.

`generate` is slow and keeps nothing between requests, so `--every N` gives it every Nth one, and scales its time up.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoTokenizer

import toolboard
from perf import peers
from perf.peers import Episodes, Generate
from toolboard.llm.hardware import describe_hardware, release_memory


@dataclass(frozen=True)
class Replay:
    seconds: float
    replies: list[list[int]]


def replay(episodes: Episodes, peer: AbstractContextManager[Generate], threads: int) -> Replay:
    release_memory()
    with peer as generate, ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        replies = list(pool.map(lambda steps: [generate(*step) for step in steps], episodes))
        return Replay(time.perf_counter() - start, [reply for episode in replies for reply in episode])


def real_requests(model: str) -> Episodes:
    with tempfile.TemporaryDirectory() as results:
        run = toolboard.run(model, "multiverse-math", precision="fp32", shots=3, max_steps=4, results=results)
        episodes = run.episodes()
    steps = [step for episode in episodes for step in episode.steps]
    prompt, cached, written = (
        sum(getattr(step, count) for step in steps) for count in ("prompt_tokens", "cached_tokens", "completion_tokens")
    )
    print(f"{model} on {describe_hardware()}")
    print(f"{len(steps)} requests, {prompt:,} prompt tokens of which {prompt - cached:,} new, {written:,} generated")
    print(f"The run itself, with its agents, tools and scoring: {run.summary.seconds:.1f} s", flush=True)
    tokenizer = AutoTokenizer.from_pretrained(model)
    return [
        [
            (tokenizer.encode(prompt, add_special_tokens=False), step.completion_tokens or 0)
            for prompt, step in zip(each.prompts, each.steps, strict=True)
        ]
        for each in episodes
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-server", help="the path of the program")
    parser.add_argument("--gguf", nargs="+", default=[], help="the same model, in each quantisation to try")
    parser.add_argument("--slots", type=int, nargs="+", default=[4, 20], help="llama-server's -np")
    parser.add_argument("--inspect", action="store_true", help="add Inspect AI, which must be installed")
    parser.add_argument("--every", type=int, choices=range(1, 11), default=1, metavar="N")
    parser.add_argument("--skip", nargs="+", default=[], choices=["bf16", "generate", "continuous batching"])
    options = parser.parse_args()
    if bool(options.llama_server) != bool(options.gguf):
        parser.error("give both --llama-server and --gguf, or neither")

    model, episodes = options.model, real_requests(options.model)
    everyone, steps = len(episodes), [step for episode in episodes for step in episode]
    contestants = {"bf16": (peers.engine(model, torch.bfloat16), everyone)}
    for file in options.gguf:
        for slots in options.slots:
            server = peers.llama_server(options.llama_server, file, slots)
            contestants[f"llama-server, {Path(file).name}, {slots} slots"] = server, slots
    contestants["continuous batching"] = peers.continuous_batching(model), everyone
    contestants["generate"] = peers.plain_generate(model), 1
    if options.inspect:  # last, because its thread lives on
        contestants["Inspect AI"] = peers.inspect_hf(model, episodes), everyone

    spent = {"layers": 0.0, "logits": 0.0}
    ours = [replay(episodes, peers.engine(model, spent=spent), everyone)]
    print(f"The engine: {ours[0].seconds:.1f} s", flush=True)
    if not torch.cuda.is_available() and not torch.backends.mps.is_available():
        print("Its products take", ", ".join(f"{spent[kind] / ours[0].seconds:.0%} in the {kind}" for kind in spent))
    for name, (peer, threads) in contestants.items():
        if name not in options.skip:
            every = options.every if name == "generate" else 1
            theirs = replay(episodes if every == 1 else [steps[::every]], peer, threads)
            seconds = theirs.seconds * len(steps) / len(theirs.replies)
            ours.append(replay(episodes, peers.engine(model), everyone))
            around = statistics.mean(each.seconds for each in ours[-2:])
            # The last token may end the turn, which llama-server is not let do and Inspect AI does not show.
            pairs = zip(ours[0].replies[::every], theirs.replies, strict=True)
            same = sum(mine[:-1] == other[: len(mine) - 1] for mine, other in pairs)
            print(
                f"{name:42}{seconds:7.1f} s {seconds / around:6.2f} × the engine's {around:.1f} s   "
                f"{same} of {len(theirs.replies)} replies identical",
                flush=True,
            )


if __name__ == "__main__":
    main()
