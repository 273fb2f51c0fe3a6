"""A small model that says whether one text entails another. The semantic grader's weights are fitted to its output."""

import threading
from collections.abc import Callable
from pathlib import Path

from toolboard.errors import ToolboardError
from toolboard.threads import on_brief_thread

MODEL = "cross-encoder/nli-deberta-v3-small"
REVISION = "fa2804872c3b4bd748f38c0185cc85775361e735"
MOST_TOKENS = 256

Entailment = Callable[[str, str], tuple[float, float]]
"""From a premise and a hypothesis, to the chances that the first entails the second and that it contradicts it."""

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def load_entailment(report: Callable[[str], None], download: bool) -> Entailment:
    """On the CPU, in fp32 and one pair at a time, so that a grade does not depend on what else is graded."""
    import torch
    import transformers

    from toolboard.llm.hardware import set_aside
    from toolboard.llm.hub import LOADING

    folder = _downloaded() or _download(report, download)
    report("Loading the grader")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with LOADING:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()
    set_aside(model)
    labels, in_use = model.config.label2id, threading.Lock()

    def entailment(premise: str, hypothesis: str) -> tuple[float, float]:
        texts = (text.encode(errors="replace").decode() for text in (premise, hypothesis))
        with in_use, torch.inference_mode():
            tokens = tokenizer(*texts, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
            chances = model(**tokens).logits[0].softmax(-1).tolist()
        return chances[labels["entailment"]], chances[labels["contradiction"]]

    return lambda premise, hypothesis: on_brief_thread(lambda: entailment(premise, hypothesis))


def _downloaded() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(MODEL, file, revision=REVISION) for file in _FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(report: Callable[[str], None], allowed: bool) -> Path:
    from toolboard.llm.hub import open_checkpoint

    if not allowed:
        raise ToolboardError(f"{MODEL} is not downloaded.")
    checkpoint = open_checkpoint(MODEL, REVISION, report)
    checkpoint.fetch_weights(report)
    return checkpoint.folder
