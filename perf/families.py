"""Times the engine against `generate` for each family of architectures, offline, with random weights of a real size.

    python -m perf.families [--family qwen3.5 lfm2] [--device cuda] [--sample 46]

It needs only torch and transformers. A CPU computes in fp32 and a GPU in bf16, as a run does by default. Both
contestants choose each token, and are then made to write a random one, so no draft is ever right.

`generate` keeps nothing between requests, so it is timed on an even sample of them, and its time is scaled up.
"""

import argparse
import gc
import time
from typing import Any

import torch
import transformers
from torch import Tensor

from perf.gpu import engine_on, errors, logits_of
from perf.random_models import FAMILIES, Step, agent_episodes, family_model
from toolboard.llm.engine.attention import avoid_cudnn_attention
from toolboard.llm.engine.forward import probe_logits
from toolboard.llm.engine.linear import pack_linear_layers
from toolboard.llm.engine.packing import KeyValuePool


def scripted_generate(model: Any, step: Step) -> Tensor:
    """The logits from which each token of the reply would have been chosen."""
    rows: list[Tensor] = []

    def force(tokens: Tensor, logits: Tensor) -> Tensor:
        rows.append(logits[0])
        forced = torch.zeros_like(logits)
        forced[0, step.reply[len(rows) - 1]] = 1
        return forced

    ids = torch.tensor([step.prompt], device=model.device)
    options = {"max_new_tokens": len(step.reply), "do_sample": False, "logits_processor": [force]}
    model.generate(ids, attention_mask=torch.ones_like(ids), **options)
    return torch.stack(rows)


def compare(name: str, device: str, sample: int) -> str:
    model = family_model(name, torch.float32 if device == "cpu" else torch.bfloat16, device)
    size = f"{model.config.num_hidden_layers:6}{model.num_parameters() / 1e9:11.2f} B"
    episodes = agent_episodes(model.config.vocab_size)
    steps = [step for episode in episodes for step in episode]
    chosen = [(2 * index + 1) * len(steps) // (2 * sample) for index in range(sample)]

    # Only a GPU needs real shapes to warm up on.
    scripted_generate(model, Step([5, 6, 7], [8, 9]) if device == "cpu" else steps[0])
    start = time.perf_counter()
    expected = torch.cat([scripted_generate(model, steps[index]) for index in chosen])
    theirs = (time.perf_counter() - start) * len(steps) / sample

    with engine_on(model) as engine:
        pack_linear_layers(model, exercise=lambda: probe_logits(model, KeyValuePool(64)))
        if device != "cpu":
            engine.play(episodes, scripted=True)
        start = time.perf_counter()
        replies = engine.play(episodes, scripted=True)
        ours = time.perf_counter() - start
    logits = logits_of([replies[index] for index in chosen])
    same = int((logits.argmax(1) == expected.argmax(1)).sum())
    reused = sum(reply.cached_tokens for reply in replies) / sum(len(step.prompt) for step in steps)
    return (
        f"{name:12}{size}{ours:9.1f} s{theirs:9.1f} s{theirs / ours:7.1f} ×{reused:8.0%}"
        f"{same:7} of {len(logits)}{float(errors(logits, expected).max()):12.0e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sample", type=int, choices=range(1, 47), default=3, metavar="1..46")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA GPU; leave out --device")

    transformers.logging.set_verbosity_error()
    avoid_cudnn_attention()
    hardware = torch.cuda.get_device_name() if options.device == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"On {hardware}; torch {torch.__version__}, transformers {transformers.__version__}")
    print("family      layers   parameters     engine   generate    ratio  reused    same token   logits off")
    for name in options.family:
        print(compare(name, options.device, options.sample), flush=True)
        gc.collect()


if __name__ == "__main__":
    main()
