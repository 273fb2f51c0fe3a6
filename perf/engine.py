"""Makes a real run, then replays its requests through the engine and its peers, and prints the ratios.

    python -m perf.engine [--model M] [--llama-server PATH --gguf FILE]

Every peer starts cold, gets the same token ids, and writes the same number of tokens greedily in fp32. An episode's
requests go one after another, as in the run. Loading is not timed.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, ContinuousBatchingConfig, GenerationConfig

import toolboard
from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.engine.sequence import Sequence
from toolboard.llm.hardware import describe_hardware, find_device, release_memory
from toolboard.llm.loading import start_engine

Generate = Callable[[list[int], int], list[int]]


@dataclass(frozen=True)
class Workload:
    episodes: list[list[tuple[list[int], int]]]
    """For each step, the prompt and the length of the reply."""

    def replay(self, generate: Generate, threads: int) -> tuple[float, list[list[int]]]:
        start = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            replies = list(pool.map(lambda steps: [generate(*step) for step in steps], self.episodes))
        return time.perf_counter() - start, [reply for episode in replies for reply in episode]


def load(name: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, device_map=find_device().kind)


@contextmanager
def engine(name: str) -> Iterator[Generate]:
    running = start_engine(load(name), context=8192)

    def generate(prompt: list[int], length: int) -> list[int]:
        running.generate(sequence := Sequence(prompt, length, (), Sampler()))
        return sequence.generated

    yield generate
    running.close()


@contextmanager
def plain_generate(name: str) -> Iterator[Generate]:
    model = load(name)

    def generate(prompt: list[int], length: int) -> list[int]:
        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=length, do_sample=False)
        return list(output[0, len(prompt) :].tolist())

    yield generate


@contextmanager
def continuous_batching(name: str) -> Iterator[Generate]:
    settings = ContinuousBatchingConfig(page_size=16, num_blocks=2048, max_batch_tokens=256)
    greedy = GenerationConfig(do_sample=False, eos_token_id=-1)
    with load(name).continuous_batching_context_manager(
        generation_config=greedy, continuous_batching_config=settings
    ) as manager:
        finished: dict[str, list[int]] = {}

        def generate(prompt: list[int], length: int) -> list[int]:
            request = manager.add_request(prompt, max_new_tokens=length)
            while request not in finished:
                if result := manager.get_result(timeout=0.05):
                    finished[result.request_id] = result.generated_tokens
            return finished[request]

        yield generate


@contextmanager
def llama_server(program: str, gguf: str, slots: int) -> Iterator[Generate]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -np {slots} -c {2048 * slots} -t {torch.get_num_threads()}"
    server = subprocess.Popen(
        [program, "-m", gguf, *options.split()], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )

    def generate(prompt: list[int], length: int) -> list[int]:
        body = {"prompt": prompt, "n_predict": length, "temperature": 0, "cache_prompt": True, "return_tokens": True}
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode()) as response:
            return list(json.load(response)["tokens"])

    try:
        for _ in range(240):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.5)
        yield generate
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-server", help="the path of the program")
    parser.add_argument("--gguf", help="the same model, converted with --outtype f32")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 4, 20], help="llama-server's -np")
    parser.add_argument("--skip", nargs="+", default=[], choices=["generate", "continuous batching"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as results:
        run = toolboard.run(options.model, "multiverse-math", precision="fp32", shots=3, max_steps=4, results=results)
        episodes = run.episodes()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    encode = partial(tokenizer.encode, add_special_tokens=False)
    workload = Workload(
        [
            [
                (encode(prompt), step.completion_tokens or 0)
                for prompt, step in zip(each.prompts, each.steps, strict=True)
            ]
            for each in episodes
        ]
    )
    steps = [step for episode in episodes for step in episode.steps]
    prompt, cached, written = (
        sum(getattr(step, count) for step in steps) for count in ("prompt_tokens", "cached_tokens", "completion_tokens")
    )
    print(f"{options.model} on {describe_hardware()}")
    print(f"{len(steps)} requests, {prompt:,} prompt tokens of which {prompt - cached:,} new, {written:,} generated")
    print(f"The run itself, with its agents, tools and scoring: {run.summary.seconds:.1f} s", flush=True)

    peers = {
        "engine": (engine(options.model), len(episodes)),
        "generate": (plain_generate(options.model), 1),
        "continuous batching": (continuous_batching(options.model), len(episodes)),
    }
    for slots in options.slots if options.llama_server else ():
        peers[f"llama-server -np {slots}"] = llama_server(options.llama_server, options.gguf, slots), slots
    ours = None
    for name, (peer, threads) in peers.items():
        if name not in options.skip:
            with peer as generate:
                seconds, replies = workload.replay(generate, threads)
            ours = ours or (seconds, replies)
            same = sum(theirs == mine for theirs, mine in zip(replies, ours[1], strict=True))
            print(
                f"{name:22}{seconds:7.1f} s {seconds / ours[0]:6.2f} × the engine "
                f"{seconds / run.summary.seconds:6.2f} × the run   {same} of {len(replies)} replies identical",
                flush=True,
            )
            del generate
            release_memory()


if __name__ == "__main__":
    main()
