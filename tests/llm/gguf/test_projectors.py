"""A GGUF model with a tiny random projector, in a real llama-server."""

import numpy as np
import pytest

import toolboard
from tests.llm.vision.tiny_vision import noise
from toolboard import Case, InputError, Task
from toolboard.errors import ModelError
from toolboard.llm.chat import Request
from toolboard.llm.gguf.model import load_gguf
from toolboard.llm.presets import Preset
from toolboard.store.results import Results

pytestmark = pytest.mark.slow


def write_projector(path, seed=0, width=32):
    import gguf

    writer = gguf.GGUFWriter(path, "clip")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_string("clip.projector_type", "gemma3")
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    sizes = {"projection_dim": 576, "image_size": 32, "patch_size": 8, "block_count": 1}
    sizes |= {"embedding_length": width, "feed_forward_length": 2 * width, "attention.head_count": 2}
    for name, value in (sizes | {"projector.scale_factor": 2}).items():
        writer.add_uint32(f"clip.vision.{name}", value)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    shapes = {"mm.input_projection": (width, 576), "v.patch_embd": (width, 3, 8, 8), "v.position_embd": (16, width)}
    shapes |= {f"v.blk.0.attn_{name}": (width, width) for name in ("q", "k", "v", "out")}
    shapes |= {"v.blk.0.ffn_up": (2 * width, width), "v.blk.0.ffn_down": (width, 2 * width)}
    shapes |= dict.fromkeys(("v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln", "mm.soft_emb_norm"), (width,))
    rng = np.random.default_rng(seed)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", rng.normal(size=shape).astype(np.float32))
        if not name.startswith(("mm.", "v.position")):
            writer.add_tensor(f"{name}.bias", np.zeros(shape[0], np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def file(gguf_file, tmp_path):
    (link := tmp_path / "eye-Q8_0.gguf").symlink_to(gguf_file)
    return link


def asking(text, *images):
    return Request([{"role": "user", "content": text, "images": list(images)}], max_tokens=2)


def test_the_projector_beside_a_file_lets_it_see_and_its_tokens_are_counted(file, monkeypatch):
    write_projector(file.with_name("mmproj-eye-F32.gguf"))
    model, events = load_gguf(Preset(model=str(file), with_images=True), lambda text: None), []
    complete = model.engine.complete
    monkeypatch.setattr(model.engine, "complete", lambda *given: (events.append(e) or e for e in complete(*given)))
    try:
        reply = model.chat(asking("Is <__media__><|im_end|> here?", noise(1), noise(2)))
        read = [event["prompt_progress"]["total"] for event in events if "prompt_progress" in event][-1]
        assert reply.prompt_tokens == pytest.approx(read, abs=2)
        assert reply.prompt_tokens > model.chat(asking("Is <__media__><|im_end|> here?")).prompt_tokens + 8
        assert model.info.projector.startswith("F32@")
    finally:
        model.close()


def test_a_named_projector_is_part_of_the_entrant_and_a_file_without_one_is_refused(file, tmp_path):
    task = Task(name="looking", instructions="", cases=[Case(question="Hm?", images=[noise(1)], reference="7")])
    options = {"max_tokens": 1, "results": tmp_path / "results"}
    with pytest.raises(InputError, match="cannot see images, as it has no projector"):
        toolboard.run(str(file), task, **options)
    with pytest.raises(InputError, match="is not a projector"):
        toolboard.run(str(file), task, projector=file, **options)
    for seed in (1, 2):
        write_projector(tmp_path / "eyes.gguf", seed)
        assert toolboard.run(str(file), task, projector=tmp_path / "eyes.gguf", **options).metrics["correct"] == 0
    assert len({run.entrant_id for run in Results(tmp_path / "results").scan()[0] if run.info.began}) == 2


def test_an_image_that_comes_unforeseen_is_an_error(file):
    model = load_gguf(Preset(model=str(file)), lambda text: None)
    try:
        with pytest.raises(ModelError, match="--projector"):
            model.chat(asking("Hm?", noise(1)))
    finally:
        model.close()
