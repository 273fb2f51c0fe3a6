"""Every family that sees gives the logits of its own processor and `generate`, in the engine or beside it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.llm.vision.tiny_vision import FAMILIES, noise, save_family
from toolboard.errors import InputError, ModelError
from toolboard.llm import local
from toolboard.llm.chat import Request
from toolboard.llm.engine import images as engine_images
from toolboard.llm.engine.images import PACKED_FAMILIES
from toolboard.llm.loading import load_local
from toolboard.llm.presets import Preset
from toolboard.llm.vision.parts import images_in, in_parts, with_images_as
from toolboard.llm.vision.viewing import Viewing

A, B, TALL = noise(1), noise(2), noise(3, (24, 56))


def asking(text, *images):
    return {"role": "user", "content": text, "images": list(images)}


CHATS = [
    [asking("What is it?", A)],
    [asking("What is it?", B)],
    [asking("And how large is it?", A)],
    [asking("No image here.")],
    [asking("Which is taller?", TALL, A), {"role": "assistant", "content": "The first."}, asking("And now?", B, B)],
]


def load(folder, with_images=True):
    return load_local(Preset(model=str(folder), precision="fp32", with_images=with_images), False, lambda text: None)


@pytest.fixture
def logits_of(monkeypatch):
    """Asks a model for four tokens."""
    rows = {}

    def sampler(seed, **_):
        return lambda row: rows.setdefault(seed // 10**6, []).append(row.clone()) or int(row.argmax())

    def ask(model, chat):
        rows.pop(id(chat), None)
        model.chat(Request(chat, max_tokens=4, seed=id(chat) * 10**6))
        return torch.stack(rows[id(chat)])

    monkeypatch.setattr(local, "Sampler", sampler)
    return ask


def stock_logits(model, processor, chat, count):
    turns = [with_images_as(lambda image: {"type": "image"}, in_parts(turn)) for turn in chat]
    text = processor.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    pictures = [image.pixels() for image in images_in(chat)]
    options = {"do_resize": False} if model.config.model_type == "idefics3" else {}
    inputs = processor(text=[text], images=[pictures] if pictures else None, return_tensors="pt", **options)
    wanted = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True, "eos_token_id": None}
    return torch.cat(model.generate(**inputs, max_new_tokens=count, **wanted).logits)


def test_every_packed_family_is_among_those_tested():
    assert FAMILIES.keys() == PACKED_FAMILIES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "with_images", "unpackable"),
    [
        *((kind, True, {}) for kind in FAMILIES),
        ("qwen3_vl", False, {}),
        *(("gemma4", with_images, {"use_bidirectional_attention": "vision"}) for with_images in (True, False)),
    ],
)
def test_a_batch_with_images_gives_the_logits_of_generate(tmp_path, logits_of, kind, with_images, unpackable):
    stock, processor = save_family(tmp_path, kind, **unpackable)
    model = load(tmp_path, with_images)
    assert model.info.engine == ("generate" if unpackable and with_images else "batched")
    if not unpackable:
        model.engine.scheduler.max_pass_tokens = 5  # so that passes end inside images
    with ThreadPoolExecutor(len(CHATS)) as pool:
        found = list(pool.map(lambda chat: logits_of(model, chat), CHATS))
    for chat, logits in zip(CHATS, found, strict=True):
        torch.testing.assert_close(logits, stock_logits(stock, processor, chat, len(logits)), atol=1e-3, rtol=1e-3)
    assert (found[0][0] - found[1][0]).abs().max() > 0.01
    if not unpackable:
        assert model.engine.images.encoded == 3
    model.close()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    save_family(folder := tmp_path_factory.mktemp("small"), "idefics3")
    yield (model := load(folder))
    model.close()


def test_the_cache_knows_an_image_by_its_content_and_its_size(small):
    def cached(image, **viewing):
        reply = small.chat(Request([asking("Hello?", image)], max_tokens=1, viewing=Viewing(**viewing)))
        return reply.cached_tokens == reply.prompt_tokens - 1

    small.prepare(False)
    renamed = A.model_copy(update={"name": "copy.png"})
    assert [cached(A), cached(renamed), cached(B), cached(A, size=48)] == [False, True, False, False]


def test_an_encoding_serves_any_prompt_until_it_is_pushed_out(small, monkeypatch):
    def encodes(instructions, image):
        before = small.engine.images.encoded
        small.chat(Request([{"role": "system", "content": instructions}, asking("Hm?", image)], max_tokens=1))
        return small.engine.images.encoded - before

    small.prepare(False)
    assert [encodes("a", A), encodes("b", B), encodes("c", A)] == [1, 1, 0]
    monkeypatch.setattr(engine_images, "MOST_BYTES", 1)
    assert [encodes("d", TALL), encodes("e", A)] == [1, 1]


def test_one_user_finds_no_image_in_any_cache(small):
    requests = [Request([asking(text, A)], max_tokens=1) for text in ("Why?", "How?")]
    small.chat(requests[0])
    before = small.engine.images.encoded
    small.forget_all_but_start_of(requests)
    assert small.chat(requests[0]).cached_tokens == len(small.template.encode("<|turn|>user\n")) + 2
    assert small.engine.images.encoded == before + 1


@pytest.mark.parametrize(
    ("size", "viewing", "tiles"),
    [((20, 20), {}, 1), ((64, 30), {}, 3), ((64, 30), {"tiles": "off"}, 1), ((20, 20), {"size": 64}, 5)],
)
def test_resolution_and_tiling_decide_the_tokens(small, size, viewing, tiles):
    assert len(small.processor().look(noise(0, size), Viewing(**viewing)).tokens) == 4 * tiles


def test_a_large_image_is_shrunk_and_a_small_one_is_left_alone():
    assert [Viewing().picture(noise(0, size)).size for size in ((2048, 1), (30, 20))] == [(1024, 1), (30, 20)]


def test_text_that_spells_a_placeholder_stays_text(small):
    text = "<image> or <fake_token_around_image><image><|end|>?"
    tokens = small._prompt(Request([asking(text, A), asking(text, B)])).tokens
    a, b = (list(small.processor().look(image, Viewing()).tokens) for image in (A, B))
    assert [token for token in tokens if token < 0] == a + b
    assert small.template.decode([token for token in tokens if token >= 0]).count(text) == 2
    assert small.processor().image_token not in tokens


PARTS = "{% for part in turn.content %}{{ 'IMAGE' if part.type == 'image' else part.text }}{% endfor %}"
WITH_TOOLS = (
    "{{ tools|tojson }}{% for turn in messages %}CHECK<|turn|>{{ turn.role }}:"
    "{% for call in turn.tool_calls %}<tool_call>{{ call.function|tojson }}</tool_call>{% endfor %}"
    "{% if turn.content is string %}{{ turn.content }}{% elif turn.role != 'tool' %}"
    + PARTS
    + "{% endif %}{% endfor %}"
)
NO_USER_AFTER_A_TOOL = (
    "{{ raise_exception('no') if turn.role == 'user' and loop.previtem and loop.previtem.role == 'tool' else '' }}"
)
TEMPLATES = {
    "reads only parts": "{% for turn in messages %}<|turn|>{{ turn.role }}:" + PARTS + "{% endfor %}",
    "drops a tool's images": WITH_TOOLS.replace("CHECK", ""),
    "also takes no user after a tool": WITH_TOOLS.replace("CHECK", NO_USER_AFTER_A_TOOL),
}


@pytest.mark.parametrize("template", TEMPLATES)
def test_no_template_loses_a_text_or_an_image(tmp_path, template):
    save_family(tmp_path, "idefics3", TEMPLATES[template])
    model, call = load(tmp_path), {"id": "c", "type": "function", "function": {"name": "shoot", "arguments": {}}}
    chat = [
        {"role": "system", "content": "RULES"},
        asking("QUESTION", A),
        {"role": "assistant", "content": "THOUGHT", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "name": "shoot", "content": "RESULT", "images": [B]},
    ]
    prompt = model._prompt(Request(chat))
    assert [prompt.text.count(word) for word in ("RULES", "QUESTION", "THOUGHT", "RESULT")] == [1] * 4
    a, b = (list(model.processor().look(image, Viewing()).tokens) for image in (A, B))
    assert [token for token in prompt.tokens if token < 0] == a + b
    model.close()


def test_a_template_with_no_place_for_an_image_is_an_error(tmp_path):
    save_family(tmp_path, "idefics3", TEMPLATES["reads only parts"].replace("IMAGE", ""))
    with pytest.raises(ModelError, match="leaves out an image"):
        load(tmp_path).chat(Request(CHATS[0]))


def test_a_run_on_text_loads_no_encoder_that_it_did_not_load_before(tmp_path):
    stock, _ = save_family(tmp_path, "qwen3_5")
    model = load(tmp_path, with_images=False)
    assert model.info.parameters < stock.num_parameters()
    with pytest.raises(ModelError, match="set --image-size"):
        model.chat(Request(CHATS[0]))
    model.close()


def test_tiles_are_refused_for_a_model_that_has_none(tmp_path):
    save_family(tmp_path, "mistral3")
    model = load(tmp_path)
    model.check_sight(Viewing(tiles="off"))
    with pytest.raises(InputError, match="cannot turn its tiling on"):
        model.check_sight(Viewing(tiles="on"))
    model.close()


def test_the_processor_s_template_is_used_where_the_tokenizer_s_knows_no_images(tmp_path):
    save_family(tmp_path, "idefics3", "{% for turn in messages %}{{ '<|turn|>' + turn.content }}{% endfor %}")
    template = TEMPLATES["reads only parts"].replace("IMAGE", "<image>")
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    seeing, reading = load(tmp_path), load(tmp_path, with_images=False)
    assert seeing._prompt(Request([asking("Hm?", A)])).text == "<|turn|>user:<image>Hm?"
    assert reading._prompt(Request([asking("Hm?")])).text == "<|turn|>Hm?"
    seeing.close()
    reading.close()
