"""An image reaches whoever needs it, or the run says that it did not."""

import base64
import io
import json
from dataclasses import replace

import PIL.Image
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda

import toolboard
from tests.llm.tiny import save_tiny
from tests.llm.vision.tiny_vision import noise, save_family
from tests.support import ScriptedModel, action, finish, in_turn, scripted_queue, tool_call
from toolboard import Case, Environment, InputError, Task, ToolboardError
from toolboard.analysis.entrants import badges
from toolboard.llm.chat import Request
from toolboard.llm.endpoint import EndpointModel
from toolboard.llm.gguf.projectors import projector_among
from toolboard.llm.holder import ModelHolder
from toolboard.llm.vision.parts import images_in
from toolboard.llm.vision.viewing import blind
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Episode, Timing
from toolboard.runs.queue import RunQueue, _close_idle_queues
from toolboard.store.results import Results
from toolboard.targets.replies import read_reply

CHART, PHOTO = noise(1), noise(2)


def shoot() -> PIL.Image.Image:
    """Takes a photo."""
    return PHOTO.pixels()


def task_of(images=(CHART,), tools=False, count=1, **more):
    cases = [Case(question=f"What is number {n}?", images=list(images), reference="7") for n in range(count)]
    more |= {"environment": lambda: Environment([shoot])} if tools else {}
    return Task(name="looking", instructions="Look.", cases=cases, **more)


def play(tmp_path, script, task, **options):
    queue = scripted_queue(tmp_path, m=script, judge=lambda messages: "yes")
    finish(queue, plan_sweep({"model": "org/m", "task": task, "shots": 0, **options}))
    [run] = Results(tmp_path).scan()[0]
    return queue, run, run.folder.read(Episode)


def pixels(images):
    return [image.pixels().tobytes() for image in images]


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_every_strategy_shows_the_case_s_image_and_the_tool_s(tmp_path, strategy):
    replies = (action("shoot"), "Final Answer: 7") if strategy == "react" else (tool_call("shoot"), "7")
    queue, _, [episode] = play(tmp_path, in_turn(*replies), task_of(tools=True), strategy=strategy, image_size=64)
    last = queue.loads[0].requests[-1]
    assert (episode.scores["correct"], last.viewing.size) == (1, 64)
    assert pixels(images_in(last.messages)) == pixels([CHART, PHOTO])
    assert "base64" not in "".join(turn["content"] for turn in last.messages)


def agent_of(content):
    def factory(model, tools, instructions):
        return RunnableLambda(lambda given: model.invoke([HumanMessage(content(given))]))

    return factory


@pytest.mark.parametrize(
    "content",
    [
        lambda given: [*given["images"], {"type": "text", "text": given["input"]}],
        lambda given: [{"type": "image", "base64": CHART.data_url().partition(",")[2], "mime_type": "image/png"}],
    ],
)
def test_an_agent_of_one_s_own_may_send_images_in_either_form(tmp_path, content):
    queue, _, [episode] = play(tmp_path, in_turn("7"), task_of(), agent=agent_of(content))
    assert (episode.scores["correct"], images_in(queue.loads[0].requests[0].messages)) == (1, [CHART])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lambda given: given["input"], "did not pass the image"),
        (lambda given: [{"type": "image_url", "image_url": {"url": "chart.png"}}], "none is fetched"),
    ],
)
def test_an_agent_that_loses_an_image_is_not_scored(tmp_path, content, said):
    _, _, [episode] = play(tmp_path, in_turn("7"), task_of(), agent=agent_of(content))
    assert (episode.scores["correct"], said in episode.error) == (None, True)


def test_a_judge_is_shown_images_where_its_criterion_needs_them(tmp_path):
    queue, run, _ = play(tmp_path, in_turn("7"), task_of(), judge="org/judge", criteria=["correctness", "groundedness"])
    shown = [request.messages[-1] for request in queue.loads[-1].requests if images_in(request.messages)]
    assert [("support all" in turn["content"], turn["images"]) for turn in shown] == [(True, [CHART])]
    assert any("not shown the images for correctness" in note for note in run.info.notes)


def test_a_judge_that_cannot_see_leaves_such_a_criterion_ungraded(tmp_path, monkeypatch):
    def check_sight(model, viewing):
        if model.info.name == "org/judge":
            raise blind("judge")

    monkeypatch.setattr("tests.support.ScriptedModel.check_sight", check_sight, raising=False)
    _, run, _ = play(tmp_path, in_turn("7"), task_of(), judge="org/judge", criteria=["correctness", "groundedness"])
    [episode] = toolboard.load(run.id, results=tmp_path).episodes()
    assert (episode.scores["judge_correct"], episode.scores["judge_groundedness"]) == (1, None)
    assert "cannot see" in episode.explanations["judge_groundedness"]


def test_resolution_and_tiling_are_swept_and_named(tmp_path):
    options = {"model": "org/m", "task": task_of(), "image_size": [256, 512], "image_tiles": ["auto", "off"]}
    finish(scripted_queue(tmp_path, m=in_turn("7")), plan_sweep(options))
    names = {badge.label for badge in badges(Results(tmp_path).scan()[0]).values()}
    assert names == {f"m · image size {size}{tiles}" for size in (256, 512) for tiles in ("", " · image tiles off")}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"model": "org/m:Q8_0", "image_tiles": "off"}, "decides how images are tiled"),
        ({"model": "m", "endpoint": "http://127.0.0.1:1/v1", "image_tiles": "on"}, "decides how images are tiled"),
        ({"model": "org/m", "projector": "mmproj.gguf"}, "is for a GGUF model"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(options, said):
    with pytest.raises(InputError, match=said):
        plan_sweep({"task": task_of(), **options})


@pytest.mark.slow
def test_a_checkpoint_that_cannot_see_is_refused_or_left_unscored(tmp_path, tokenizer, monkeypatch):
    folder = save_tiny(tmp_path / "blind", tokenizer, max_position_embeddings=2048)
    with pytest.raises(InputError, match="cannot see images"):
        toolboard.run(folder, task_of(), results=tmp_path / "results")
    monkeypatch.setattr("toolboard.llm.local.LocalModel._answer", lambda *_: (action("shoot"), None))
    monkeypatch.setattr("toolboard.targets.agent.read_reply", _as_if_whole)
    [episode] = toolboard.run(folder, task_of((), tools=True), shots=0, results=tmp_path / "results").episodes()
    assert (episode.scores["correct"], "cannot see images" in episode.error) == (None, True)


def _as_if_whole(completion, *others):
    return read_reply(replace(completion, finish="stop"), *others)


@pytest.mark.slow
@pytest.mark.parametrize("concurrency", [None, 1])
def test_latency_is_measured_with_no_image_in_a_cache(tmp_path, monkeypatch, concurrency):
    monkeypatch.setattr("toolboard.runs.timing.SHARE", 1000)
    save_family(tmp_path / "m", "idefics3")
    options = {"max_tokens": 2, "concurrency": concurrency, "results": tmp_path / "results"}
    episodes = toolboard.run(str(tmp_path / "m"), task_of(count=4), **options).episodes()
    [run] = Results(tmp_path / "results").scan()[0]
    cached = [timing.replayed[0].cached_tokens for timing in run.folder.read(Timing)]
    before_the_image = len("system\nLook.\nuser\n") + 3 + 2
    assert cached == [before_the_image] * 4
    assert max(episode.steps[0].cached_tokens for episode in episodes) > before_the_image


def sent_images(messages):
    parts = [part for turn in messages if isinstance(turn["content"], list) for part in turn["content"]]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [PIL.Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))) for url in urls]


def test_a_server_gets_openai_s_parts_and_a_tool_s_image_in_a_user_turn(server, tmp_path):
    call = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "shoot", "arguments": "{}"}}]}
    server.script = lambda messages: "7" if len(messages) > 2 else [call]
    options = {"endpoint": server.url, "strategy": "native", "shots": 0, "image_size": 80, "results": tmp_path}
    [episode] = toolboard.run("m", task_of(tools=True), **options).episodes()
    messages = server.requests[-1]["messages"]
    assert [(turn["role"], [each.size for each in sent_images([turn])]) for turn in messages] == [
        *(("system", []), ("user", [(80, 48)])),
        *(("assistant", []), ("tool", []), ("user", [(80, 48)])),
    ]
    assert episode.scores["correct"] == 1
    assert len(episode.prompts[-1]) < 1500


def counting(most):
    """A server whose model is given only the last few images."""

    def count(body):
        contents = [turn["content"] for turn in body["messages"]]
        texts = [each if isinstance(each, str) else each[-1].get("text") for each in contents]
        return len(json.dumps([texts, body.get("tools")])) // 4 + 64 * min(most, len(sent_images(body["messages"])))

    return count


def test_a_server_that_drops_images_is_refused_before_the_run(server, tmp_path):
    server.count = counting(0)
    with pytest.raises(InputError, match="cannot see images, as its server counts no tokens for a test image"):
        toolboard.run("m", task_of(), endpoint=server.url, results=tmp_path)
    assert "What is number" not in json.dumps(server.requests)


def test_a_server_that_refuses_images_is_quoted(server, tmp_path):
    refusal = 500, {"error": {"message": "image input is not supported"}}
    server.refuses = lambda body: sent_images(body["messages"]) and refusal
    with pytest.raises(InputError, match=r"its server refuses them .*image input is not supported"):
        toolboard.run("m", task_of(), endpoint=server.url, results=tmp_path)


def test_a_server_that_counts_nothing_may_show_that_it_sees(server, tmp_path):
    def script(messages):
        return {(255, 0, 0): "Red.", (0, 0, 255): "Blue."}.get(sent_images(messages)[0].getpixel((0, 0)), "7")

    server.counts_tokens, server.script = False, script
    assert toolboard.run("m", task_of(), endpoint=server.url, results=tmp_path).metrics["correct"] == 1


def test_a_server_that_keeps_one_image_is_not_asked_about_two(server):
    server.count, server.fingerprint = counting(1), "fp_ollama"
    model = EndpointModel("m", server.url)
    assert model.chat(Request([{"role": "user", "content": "Hm?", "images": [CHART]}])).finish == "stop"
    with pytest.raises(ToolboardError, match="drops some"):
        model.chat(Request([{"role": "user", "content": "Hm?", "images": [CHART, PHOTO]}]))
    model.close()


@pytest.mark.parametrize(
    ("others", "found"),
    [
        ("mmproj-Eye-2B-Q8_0 mmproj-Eye-2B-f16 mmproj-Eye-7B-f16 Eye-7B-Q8_0", "mmproj-Eye-2B-f16"),
        ("Eye-2B.mmproj-Q8_0", "Eye-2B.mmproj-Q8_0"),
        ("mmproj-model-f16 Eye-2B-Q8_0", "mmproj-model-f16"),
        ("mmproj-F32 mmproj-BF16 mmproj-F16 BF16/Eye-2B-BF16-00001-of-00002", "mmproj-F16"),
        ("mmproj-F16 Other-Q8_0", None),
        ("mmproj-Eye-7B-f16", None),
    ],
)
def test_a_projector_is_taken_only_if_it_is_the_model_s_own(others, found):
    files = [f"{name}.gguf" for name in ["Eye-2B-Q4_K_M", *others.split()]]
    assert projector_among(files[0], files) == (found and f"{found}.gguf")


def test_a_model_that_sees_and_also_plays_the_user_is_loaded_once(tmp_path):
    case = Case(question="What is it?", images=[CHART], user_goal="Learn what it is.", reference="7")
    queue, _, _ = play(tmp_path, lambda messages: "7", Task(name="looking", cases=[case]), user="org/m")
    assert len(queue.loads) == 1


def test_a_queue_that_is_left_open_has_unloaded_its_model_before_the_process_ends(tmp_path):
    models = ModelHolder(lambda *_: ScriptedModel(in_turn("7")))
    queue = RunQueue(Results(tmp_path), models, linger=60)
    [job] = finish(queue, plan_sweep({"model": "org/m", "task": task_of()}))
    assert models.holds(job.preset)
    _close_idle_queues()
    assert not models.holds(job.preset)
