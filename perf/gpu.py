"""Checks and times the engine on a GPU, offline, with random weights. It needs only torch and transformers.

    python -m perf.gpu [--shape 7B] [--skip timing]
    python -m perf.gpu --shape qwen3.5 gemma-3 --skip timing
    python -m perf.gpu --shape tiny --device cpu

It exits with 1 if a check fails. Random weights tend to repeat themselves, which drafts would guess and so flatter the
engine. So when it is timed, the engine chooses each token as usual, and is then made to write a scripted one.
"""

import argparse
import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import torch
import transformers
from torch import Tensor

from perf.random_models import FAMILIES, SHAPES, Step, agent_episodes, family_model, random_model
from toolboard.llm.engine.drafts import draft
from toolboard.llm.engine.forward import switch_to_packed_attention
from toolboard.llm.engine.loop import Engine
from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.engine.sequence import Sequence

Build = Callable[[torch.dtype], Any]
COPIED = 32  # of the 33 tokens of a reply, so that drafts give about as many as in the real run of perf.engine
MOST_FP32_ERROR = 1e-3
MOST_TIMES_THEIR_ERROR = 1.5


@dataclass
class Reply:
    tokens: list[int] = field(default_factory=list)
    logits: list[Tensor] = field(default_factory=list)
    passes: set[int] = field(default_factory=set)
    """Those that gave a token. There are fewer of them than of tokens if drafts were right."""
    cached_tokens: int = 0


@dataclass
class Watched:
    """An engine whose passes are counted."""

    engine: Engine
    passes: int = 0

    def count_pass(self, *_: Any) -> None:
        self.passes += 1

    def ask(self, step: Step, scripted: bool = False, temperature: float = 0) -> Reply:
        reply, sampler, script = Reply(), Sampler(temperature), iter(step.reply)

        def choose(row: Tensor) -> int:
            reply.logits.append(row)
            reply.passes.add(self.passes)
            token = sampler(row)
            return next(script) if scripted else token

        self.engine.generate(sequence := Sequence(step.prompt, len(step.reply), (), choose))
        reply.tokens, reply.cached_tokens = sequence.generated, sequence.cached_tokens
        return reply

    def play(self, episodes: list[list[Step]], **options: Any) -> list[Reply]:
        """From a cold cache, with the episodes side by side and each one's steps in turn."""
        self.engine.reset()
        with ThreadPoolExecutor(len(episodes)) as pool:
            played = list(pool.map(lambda steps: [self.ask(step, **options) for step in steps], episodes))
        return [reply for replies in played for reply in replies]


@contextmanager
def engine_on(model: Any) -> Iterator[Watched]:
    """Afterwards the model is the stock one again."""
    stock = model.config._attn_implementation
    switch_to_packed_attention(model)
    watched = Watched(Engine(model, capacity=32_768))
    try:
        with model.register_forward_pre_hook(watched.count_pass):
            yield watched
    finally:
        watched.engine.close()
        model.set_attn_implementation(stock)


def generate(model: Any, steps: list[Step]) -> list[list[int]]:
    """Greedily, in one batch. The prompts are of one length, so none is padded."""
    ids = torch.tensor([step.prompt for step in steps], device=model.device)
    output = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=len(steps[0].reply), do_sample=False
    )
    return list(output[:, ids.shape[1] :].tolist())


@torch.inference_mode()
def stock_logits(model: Any, steps: list[Step]) -> Tensor:
    """A row for each token of each reply."""
    inputs = [torch.tensor([step.prompt + step.reply[:-1]], device=model.device) for step in steps]
    return torch.cat([model(ids, logits_to_keep=len(steps[0].reply)).logits[0].float() for ids in inputs])


def logits_of(replies: list[Reply]) -> Tensor:
    return torch.stack([row for reply in replies for row in reply.logits]).float()


def errors(logits: Tensor, exact: Tensor) -> Tensor:
    return torch.as_tensor((logits - exact).norm(dim=1) / exact.norm(dim=1))


def report(passed: bool, text: str) -> bool:
    print(f"  {'ok  ' if passed else 'FAIL'} {text}", flush=True)
    return passed


def check_tokens(build: Build) -> list[bool]:
    print("Greedy replies in fp32, against generate")
    model = build(torch.float32)
    episodes = agent_episodes(model.config.vocab_size)[:8]
    firsts, (first, second, _) = [steps[0] for steps in episodes], episodes[0]
    # It ends as it began, so that what followed then is drafted.
    echo = Step(first.prompt + first.prompt[:20], first.reply)
    guess = draft(Sequence(echo.prompt, 0, (), Sampler()).tokens, min_chance=0.5)
    with engine_on(model) as engine:
        alone, cached, rejected = engine.play([[first, second, echo]])
        batch = engine.play([[step] for step in firsts])
    # For each situation: whether it really arose, the requests, and the replies.
    situations = {
        "alone": (alone.cached_tokens == 0, [first], [alone]),
        "in a batch": (bool(batch[0].passes & batch[-1].passes), firsts, batch),
        "after a cache hit": (cached.cached_tokens > 0.9 * len(first.prompt), [second], [cached]),
        "after a rejected draft": (bool(guess) and guess[0] != rejected.tokens[0], [echo], [rejected]),
    }
    results = []
    for name, (arose, steps, replies) in situations.items():
        expected = [Step(step.prompt, generate(model, [step])[0]) for step in steps]
        same = sum(reply.tokens == step.reply for reply, step in zip(replies, expected, strict=True))
        error = float(errors(logits_of(replies), stock_logits(model, expected)).max())
        different = len({token for step in expected for token in step.reply})
        text = f"{same} of {len(steps)} identical, with {different} different tokens; logits off by at most {error:.1e}"
        passed = arose and same == len(steps) and error < MOST_FP32_ERROR
        results.append(report(passed, f"{name}: {text if arose else 'this did not arise'}"))
    return results


def check_precision(build: Build) -> list[bool]:
    print("Mean relative error of the logits against transformers in fp32, and how often the best token is the same")
    gc.collect()
    model = build(torch.float32)
    episodes = agent_episodes(model.config.vocab_size, copied=COPIED)[:8]
    steps = [step for episode in episodes for step in episode]
    exact, results = stock_logits(model, steps), []
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        del model
        gc.collect()
        model = build(dtype)
        with engine_on(model) as engine:
            ours = logits_of(engine.play(episodes, scripted=True))
        theirs = stock_logits(model, steps)
        error, their_error = (float(errors(each, exact).mean()) for each in (ours, theirs))
        same, their_same = (float((each.argmax(1) == exact.argmax(1)).float().mean()) for each in (ours, theirs))
        text = f"{dtype}: the engine {error:.2e}, {same:.1%}; transformers {their_error:.2e}, {their_same:.1%}"
        results.append(report(error < max(MOST_FP32_ERROR, MOST_TIMES_THEIR_ERROR * their_error), text))
    return results


def timed(work: Callable[[], object], repeats: int) -> list[float]:
    """Each peer reads its tokens back, so the GPU has finished when it returns."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return seconds


def time_peers(build: Build) -> None:
    model = build(torch.bfloat16)
    episodes, copying = (agent_episodes(model.config.vocab_size, copied) for copied in (0, COPIED))
    steps = [step for episode in episodes for step in episode]
    prompt_tokens, written = sum(len(step.prompt) for step in steps), sum(len(step.reply) for step in steps)
    print(f"Time in bf16: {len(steps)} requests, {prompt_tokens:,} prompt tokens, {written:,} generated")
    times = {}
    with engine_on(model) as engine:
        for name, workload, temperature in (
            ("random replies", episodes, 0),
            ("random replies, temperature 1", episodes, 1),
            ("replies that copy", copying, 0),
        ):
            play = partial(engine.play, workload, scripted=True, temperature=temperature)
            drafted = 1 - sum(len(reply.passes) for reply in play()) / written  # which warms it up too
            times[f"the engine, {name} ({drafted:.0%} drafted)"] = timed(play, 5)
    # cuDNN's attention stays off for these too, as the engine left it.
    rounds = [[step for step in each if step] for each in zip_longest(*episodes)]
    generate(model, rounds[0])
    times["generate, each round of steps in one batch"] = timed(lambda: [generate(model, each) for each in rounds], 3)
    times["generate, one request at a time"] = timed(lambda: [generate(model, [step]) for step in steps], 1)
    ours = statistics.median(next(iter(times.values())))
    for name, seconds in times.items():
        median = statistics.median(seconds)
        spread = f"median of {len(seconds)}, from {min(seconds):.2f} to {max(seconds):.2f}"
        print(f"  {name:58}{median:7.2f} s {median / ours:6.2f} ×   {spread}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--shape", nargs="+", choices=[*SHAPES, *FAMILIES], default=["1.5B"], help="a size of Qwen2.5, or a family"
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--skip", choices=["checks", "timing"])
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA GPU; to try the command without one, add --shape tiny --device cpu")

    transformers.logging.set_verbosity_error()
    hardware = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    results = []
    for shape in options.shape:
        print(f"Shape {shape} on {hardware}; torch {torch.__version__}, transformers {transformers.__version__}")
        build = partial(family_model if shape in FAMILIES else random_model, shape, device=options.device)
        if options.skip != "checks":
            results += check_tokens(build) + check_precision(build)
        if options.skip != "timing":
            time_peers(build)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
