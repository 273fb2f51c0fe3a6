"""Whether a checkpoint needs its authors' code. Many ship code for something that transformers has since built in."""

import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from toolboard.llm.hub import Checkpoint


def needs_code(checkpoint: Checkpoint) -> bool:
    """A class of its own counts even under a known `model_type`: the built-in one would compute something else."""
    config = checkpoint.read_json("config.json") or {}
    built_in = config.get("model_type") in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and all(
        hasattr(transformers, name) for name in config.get("architectures") or ()
    )
    return bool(config.get("auto_map")) and not built_in


def tokenizer_needs_code(checkpoint: Checkpoint) -> bool:
    config = checkpoint.read_json("tokenizer_config.json") or {}
    return bool(config.get("auto_map")) and not hasattr(transformers, config.get("tokenizer_class") or "unknown")
