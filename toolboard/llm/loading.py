"""From a preset to a local model that is ready to chat. Whatever can be refused is refused before the weights come."""

import contextlib
import logging
import threading
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoTokenizer

from toolboard.errors import Cancelled, InputError, ModelError, ToolboardError, describe
from toolboard.llm import architectures, hardware, memory, quantised
from toolboard.llm.chat import ModelInfo
from toolboard.llm.device_choice import explain_device
from toolboard.llm.engine.forward import probe_logits, switch_to_packed_attention
from toolboard.llm.engine.images import Inputs, can_pack
from toolboard.llm.engine.linear import pack_linear_layers
from toolboard.llm.engine.loop import Engine, is_out_of_memory
from toolboard.llm.engine.packing import KeyValuePool, Unsupported
from toolboard.llm.engine.plain import PlainEngine
from toolboard.llm.engine.sequence import Look
from toolboard.llm.hub import LOADING, Checkpoint, open_checkpoint
from toolboard.llm.local import LocalModel
from toolboard.llm.presets import Preset, remote_code_refusal
from toolboard.llm.remote_code import needs_code, tokenizer_needs_code
from toolboard.llm.template import Template
from toolboard.llm.vision.processor import Processor
from toolboard.llm.vision.viewing import blind
from toolboard.records import Precision, Sampling
from toolboard.threads import Report

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def load_local(preset: Preset, trust_remote_code: bool, report: Report) -> LocalModel:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return _load(preset, trust_remote_code, report)
    except ToolboardError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise ModelError(f"Memory ran out while loading {preset.model}; try a lower --precision.") from error
        if "trust_remote_code" in str(error):
            raise remote_code_refusal(preset.model) from error
        raise InputError(f"{preset.model} could not be loaded ({describe(error)}); check its files.") from error


def _load(preset: Preset, allowed: bool, report: Report) -> LocalModel:
    revision, _, base_revision = (preset.revision or "").partition("+")
    base = checkpoint = open_checkpoint(preset.model, revision or None, report)
    revision = checkpoint.revision
    if adapter := checkpoint.read_json("adapter_config.json"):
        base = open_checkpoint(adapter["base_model_name_or_path"], base_revision or adapter.get("revision"), report)
        revision += f"+{base.revision}"
    if not base.read_json("config.json"):
        raise InputError(f"{base.name} has no config.json; give the folder that `save_pretrained` wrote.")

    vocabulary = checkpoint if (checkpoint.folder / "tokenizer_config.json").is_file() else base
    trust = allowed and (preset.needs_remote_code or needs_code(base))
    trust_tokenizer = allowed and (preset.needs_remote_code or tokenizer_needs_code(vocabulary))
    notes = []
    for name in {each.name for each, trusted in ((base, trust), (vocabulary, trust_tokenizer)) if trusted}:
        notes.append(f"{name} runs its authors' own code.")
        logging.getLogger("toolboard").warning(notes[-1])
        report(notes[-1])
    config = architectures.read_config(base, trust)
    tokenizer = _load_tokenizer(vocabulary, trust_tokenizer, preset.with_images)
    if not tokenizer.chat_template or config.is_encoder_decoder:
        raise InputError(f"{preset.model} is not a chat model, as it has no chat template; pick an Instruct version.")
    with_images, processor = preset.with_images, _processor_of(preset.model, (vocabulary, base), config, tokenizer)
    if with_images:
        if not processor:
            raise blind(preset.model)
        processor()
    quantisation = quantised.quantisation_of(preset.model, config, trust)
    stored_bytes = base.weight_bytes() if quantisation and not quantisation.is_expanded else None
    with LOADING:
        size, device = architectures.measure(config, trust, stored_bytes, with_images), hardware.find_device()
    if (choice := explain_device()).remedy:  # not among the notes, which are published with the run
        logging.getLogger("toolboard").warning("%s %s", choice.reason, choice.remedy)
    precision = preset.precision
    if quantisation:
        memory.check_quantised(preset.model, precision, size, device)
        notes.append(quantisation.describe(memory.compute_precision(precision, device)))
    else:
        precision = memory.choose_precision(preset.model, precision, size, device)
    notes.extend(memory.cache_notes(size, precision, device))

    for each in (checkpoint, base):
        each.fetch_weights(report)
    loading = f"Loading {Path(preset.model).name} in {precision}"
    report(loading)

    def start() -> LocalModel:
        model = _load_weights(base, config, size, precision, device, trust, with_images)
        if adapter:
            _apply_adapter(model, checkpoint)
        model.eval().requires_grad_(False)
        report(loading)

        template = Template(tokenizer)
        text_config = config.get_text_config()
        context = size.context or min(tokenizer.model_max_length, 2**20)
        end_tokens = template.end_of_turn()
        for source in (model.generation_config, text_config, tokenizer):
            ids = getattr(source, "eos_token_id", None)
            end_tokens.update([ids] if isinstance(ids, int) else ids or ())
        eyes = processor if not processor or hasattr(model.config, "vision_config") else partial(_unready, preset.model)
        inputs = partial(_pixel_values, eyes) if eyes else None
        try:
            if with_images and not can_pack(config):
                raise Unsupported("the engine cannot pack its images")
            engine: Engine | PlainEngine = start_engine(model, context, inputs)
        except Unsupported as reason:
            engine = PlainEngine(model, inputs)
            notes.append(f"Runs slowly, one reply at a time through transformers' generate, because {reason}.")
        notes.extend(hardware.describe_placement(model))
        hardware.release_memory()
        batched = isinstance(engine, Engine)
        info = ModelInfo(
            name=preset.model,
            engine="batched" if batched else "generate",
            hardware=hardware.describe_hardware(),
            concurrency=32 if batched else 1,
            revision=revision,
            precision=precision,
            parameters=size.parameters,
            recommended=recommended_sampling(checkpoint) or recommended_sampling(base),
        )
        return LocalModel(info, template, engine, context, end_tokens, text_config.vocab_size, notes, eyes)

    with LOADING:
        with contextlib.suppress(Cancelled):
            report(loading)
            return start()
        hardware.release_memory()  # now that no traceback holds the weights
    raise Cancelled


def recommended_sampling(checkpoint: Checkpoint) -> Sampling | None:
    """None if it names no sampling value, or one that cannot be used."""
    try:
        config = checkpoint.read_json("generation_config.json") or {}
        values = {name: config[name] for name in Sampling.model_fields if config.get(name) is not None}
        if not config.get("do_sample", bool(values)):
            return None
        if values.get("top_k") == -1:  # how vLLM says all
            values["top_k"] = 0
        return Sampling(**{"temperature": 1} | values)
    except ValueError:
        return None


def start_engine(model: Any, context: int, inputs: Inputs | None = None) -> Engine:
    """Raises `Unsupported` for a model that must run through `generate`."""
    bytes_per_token = switch_to_packed_attention(model)
    pack_linear_layers(model, exercise=lambda: probe_logits(model, KeyValuePool(64)))
    return Engine(model, memory.cache_tokens(bytes_per_token, context, hardware.find_device(model)), inputs)


def _processor_of(
    name: str, checkpoints: tuple[Checkpoint, ...], config: Any, tokenizer: Any
) -> Callable[[], Processor] | None:
    """It loads when it is first asked for, so a run on text needs none of its files. An adapter may bring its own."""
    if not architectures.can_see(config):
        return None
    own = (each for each in checkpoints if any(each.folder.glob("*processor_config.json")))
    load, lock = cache(partial(Processor, name, next(own, checkpoints[-1]).folder, config, tokenizer)), threading.Lock()

    def loaded() -> Processor:
        with lock:
            return load()

    return loaded


def _pixel_values(processor: Callable[[], Processor], looks: list[Look], tokens: Collection[int]) -> dict[str, Any]:
    return processor().inputs(looks, tokens)


def _unready(name: str) -> Processor:
    raise blind(name, "it was loaded for text alone", "set --image-size, so that its image encoder loads too")


def _load_tokenizer(checkpoint: Checkpoint, trust: bool, with_images: bool) -> Any:
    """A model that sees may keep its template with its processor. The tokenizer's may then have no place for images."""
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=trust)
    if with_images or not tokenizer.chat_template:
        of_processor = (checkpoint.read_json("chat_template.json") or {}).get("chat_template")
        tokenizer.chat_template = of_processor or tokenizer.chat_template
    return tokenizer


def _load_weights(
    base: Checkpoint,
    config: Any,
    size: memory.Size,
    precision: Precision,
    device: hardware.Device,
    trust: bool,
    with_images: bool,
) -> Any:
    dtype = _DTYPES[memory.compute_precision(precision, device)]
    model, loading = architectures.auto_class(config, with_images).from_pretrained(
        base.folder,
        config=architectures.read_config(base, trust),  # afresh, since building a model writes to its config
        dtype=dtype,
        device_map=memory.device_map(size, precision, device),
        trust_remote_code=trust,
        output_loading_info=True,
        **quantised.options_for(precision, dtype),
    )
    if missing := sorted(loading["missing_keys"]):  # transformers would fill them with noise and carry on
        raise InputError(f"{base.name} lacks {len(missing)} weights, such as {missing[0]}; check that it is whole.")
    architectures.allow_every_token(model)
    quantised.settle_bitsandbytes(model)
    return model


def _apply_adapter(model: Any, adapter: Checkpoint) -> None:
    loading = model.load_adapter(str(adapter.folder))
    if loading.missing_keys and loading.unexpected_keys:  # transformers would carry on with the base alone
        stray = min(loading.unexpected_keys)
        raise InputError(f"{adapter.name} does not fit its base model, which has no {stray}; merge the two first.")
