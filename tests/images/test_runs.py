import base64
import json
import pickle
import shutil

import httpx
import pytest

from tests.pictures import colour_of, colours, colours_in, data_url, file_of, names_the_colour, square
from tests.support import ScriptedModel, action, finish, in_turn, play, position, scripted_queue, tool_call, wait_for
from toolboard import Case, InputError, Task, evaluate
from toolboard.llm.holder import ModelHolder
from toolboard.planning.resuming import plan_extension
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Image
from toolboard.records.identity import case_hashes
from toolboard.runs.enrolment import enrol
from toolboard.runs.remote import Order, Worker
from toolboard.sharing import langsmith
from toolboard.sharing.mirror import copy_runs
from toolboard.sharing.redaction import Redactor, copy_run
from toolboard.sharing.space import choose_runs
from toolboard.store.results import Results
from toolboard.targets import service
from toolboard.tasks.case_files import read_rows
from toolboard.tasks.tool_images import take_images
from toolboard.tasks.values import UnfitValue
from toolboard.tasks.versions import play_version


def asking(colour, **more):
    return Case(question="Which colour?", images=[square(colour)], reference=colour, **more)


def test_a_case_is_known_by_its_image_s_content_and_not_by_its_name(tmp_path):
    for name, colour in (("a.png", "red"), ("b.png", "red"), ("c.png", "blue")):
        square(colour).save(tmp_path / name)
    a, b, c = (case_hashes([Case(question="?", images=[tmp_path / f"{name}.png"])], "answers") for name in "abc")
    parts = [{"type": "image_url", "image_url": {"url": data_url("red")}}, {"type": "text", "text": "?"}]
    assert a == b == case_hashes([Case(messages=[{"role": "user", "content": parts}])], "answers") != c


def test_a_run_keeps_one_copy_of_each_image_and_opens_elsewhere(tmp_path):
    square("red").save(tmp_path / "red.png")
    earlier = [
        {"role": "user", "content": "Look.", "images": [square("lime")]},
        {"role": "assistant", "content": "So?"},
    ]
    cases = [
        Case(question="Which colour?", images=[tmp_path / "red.png"], reference="red"),
        Case(question="And its colour?", images=[file_of("red")], reference="red"),
        Case(messages=[*earlier, {"role": "user", "content": "Which colour was it?"}], reference="lime"),
    ]
    run = play(tmp_path / "results", names_the_colour, Task(name="colours", cases=cases))
    assert run.metrics["correct"] == 1
    assert len(list(run.folder.images.iterdir())) == 2
    (tmp_path / "red.png").unlink()
    shutil.move(tmp_path / "results", tmp_path / "moved")
    moved = Results(tmp_path / "moved").find(run.id)
    assert [colours(case.all_images) for case in moved.folder.cases()] == [["red"], ["red"], ["lime"]]
    assert colours(moved.episodes()[0].images) == ["red"]
    assert case_hashes(moved.folder.cases(), "answers") == case_hashes(cases, "answers")


def test_only_a_run_with_images_is_in_format_3(tmp_path):
    for cases, version in (([asking("red")], 3), ([Case(question="Which colour?", reference="red")], 2)):
        run = play(tmp_path, names_the_colour, Task(name="colours", cases=cases))
        assert json.loads((run.folder.path / "run.json").read_text())["format_version"] == version


def test_a_file_that_changes_is_not_shown_under_its_old_hash(tmp_path):
    square("red").save(tmp_path / "a.png")
    [image] = Case(question="?", images=[tmp_path / "a.png"]).images
    square("blue").save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png has changed"):
        image.pixels()


@pytest.mark.parametrize("strategy", ["react", "native"])
def test_images_of_examples_cases_and_tools_reach_the_model_in_order(tmp_path, strategy):
    def photo(colour: str):
        """Takes a photo."""
        return ["Here it is.", square(colour)]

    def script(messages):
        seen.append(colours_in(messages))
        if len(seen) == 1:
            return (action if strategy == "react" else tool_call)("photo", colour="red")
        assert messages[-1]["content"].endswith("Here it is.\n[image]")
        return "Final Answer: " * (strategy == "react") + seen[-1][-1]

    seen = []
    example = asking("lime", solution=[{"name": "photo", "arguments": {"colour": "lime"}}])
    case = Case(question="Which colour?", images=[square("blue")], reference="red")
    run = play(
        tmp_path, script, Task(name="photos", tools=[photo], cases=[case], examples=[example]), strategy=strategy
    )
    assert seen[:2] == [["lime", "lime", "blue"], ["lime", "lime", "blue", "red"]]
    assert run.metrics["correct"] == 1
    assert colours(run.episodes()[0].calls[0].images) == ["red"]


def test_one_question_about_other_images_is_another_case(tmp_path):
    task = Task(name="drawn", generate=lambda draw: asking(draw.rng.choice(["red", "blue", "lime"])))
    generated = task.generated_cases(0)
    assert {next(generated).reference for _ in range(3)} == {"red", "blue", "lime"}
    shown = []
    task = Task(name="colours", cases=[asking("red")], examples=[asking("red"), asking("blue")])
    play(tmp_path, lambda messages: shown.append(colours_in(messages)) or "red", task)
    assert shown[0] == ["blue", "red"]
    versions = {
        play_version(Task(name="colours", examples=[asking("red").model_copy(update={"images": each.images})]))
        for each in map(asking, ("red", "blue"))
    }
    assert len(versions) == 2


def colour_file(folder, *names):
    for name in names:
        square(name).save(folder / f"{name}.png")
    (folder / "q.csv").write_text("question,image,answer\n" + "\n".join(f"Colour?,{name}.png,{name}" for name in names))
    return folder / "q.csv"


def test_a_run_plays_its_own_copies_when_it_is_extended_and_while_the_files_change(tmp_path):
    def script(messages):
        square("lime").save(tmp_path / "blue.png")
        return names_the_colour(messages)

    run = play(tmp_path / "r", names_the_colour, "qa", cases=colour_file(tmp_path, "red", "lime", "blue"), limit=1)
    [job] = finish(scripted_queue(tmp_path / "r", scripted=script), [plan_extension(run, 3)])
    assert [episode.output for episode in job.folder.episodes()] == ["red", "lime", "blue"]


def test_a_corrected_key_goes_to_the_case_with_that_image(tmp_path):
    file = colour_file(tmp_path, "red", "blue")
    run = play(tmp_path / "r", names_the_colour, "qa", cases=file)
    file.write_text("question,image,answer\nColour?,blue.png,navy\nColour?,red.png,red")
    later = Results(tmp_path / "r").find(run.id)
    assert [episode.scores["correct"] for episode in later.episodes()] == [1, 0]
    assert [colours(case.images) for case in later.folder.cases()] == [["red"], ["blue"]]


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_a_tool_s_image_reaches_the_model_under_every_strategy(tmp_path, strategy):
    def photo():
        """Takes a photo."""
        return square("red")

    def script(messages):
        if not position(messages)[1]:
            return (action if strategy == "react" else tool_call)("photo")
        return "Final Answer: " * (strategy == "react") + " ".join(colours_in(messages))

    task = Task(name="photos", tools=[photo], cases=[asking("blue")])
    assert play(tmp_path, script, task, strategy=strategy).episodes()[0].output == "blue red"


def test_the_forms_in_which_a_tool_returns_an_image():
    blocks = [{"type": "text", "text": "Here."}, {"type": "image_url", "image_url": {"url": data_url("red")}}]
    forms = [
        (file_of("red"), "[image]"),
        (blocks, "Here.\n[image]"),
        ({"n": 1, "page": square("red")}, {"n": 1, "page": "[image]"}),
    ]
    for result, text in forms:
        rest, images = take_images(result, "photo")
        assert (rest, colours(images)) == (text, ["red"])
    records = [{"type": "image", **each} for each in ({"path": "red.png"}, {"data": "logo"}, {"data": {"src": "a"}})]
    for plain in ("red.png", *records, b"bytes", [1, 2]):
        assert take_images(plain, "photo") == (plain, [])
    with pytest.raises(UnfitValue, match="photo returned an image that cannot be shown"):
        take_images(file_of("red")[:50], "photo")


def test_a_function_and_its_evaluators_get_pillow_images(tmp_path):
    def target(inputs):
        assert inputs["photo"] == data_url("red")
        return {"answer": colour_of(inputs["images"][0]), "echo": inputs["photo"]}

    def agrees(inputs, outputs):
        return colour_of(inputs["images"][0]) == outputs["answer"]

    data = [{"inputs": {"question": "Colour?", "photo": data_url("red")}, "outputs": {"answer": "red"}}]
    run = evaluate(target, data, [agrees], results=tmp_path)
    assert (run.metrics["correct"], run.metrics["agrees"]) == (1, 1)
    assert not any(data_url("red")[30:] in file.read_text() for file in run.folder.path.glob("*.jsonl"))

    def of_text(question: str):
        return "red"

    with pytest.raises(InputError, match="takes only text"):
        evaluate(of_text, data, results=tmp_path)


def test_an_example_s_own_input_called_images_stays_as_it_was_written(tmp_path):
    def target(inputs):
        [given] = inputs["images"]
        return given if isinstance(given, str) else colour_of(given)

    def gets_the_same(inputs, outputs):
        return target(inputs) == outputs["output"]

    square("red").save(path := str(tmp_path / "red.png"))
    data = [{"inputs": {"images": [given]}, "outputs": {"answer": "x"}} for given in (path, square("lime"))]
    run = evaluate(target, data, [gets_the_same], results=tmp_path)
    assert ([episode.output for episode in run.episodes()], run.metrics["gets_the_same"]) == ([path, "lime"], 1)


def test_a_service_gets_data_urls(tmp_path, monkeypatch):
    def answer(request):
        body = json.loads(request.content)
        assert body["messages"][0]["content"][0]["image_url"]["url"] == body["images"][0]
        return httpx.Response(200, json={"answer": colours(map(Image.of, body["images"]))[0]})

    monkeypatch.setattr(service, "_client", lambda: httpx.Client(transport=httpx.MockTransport(answer)))
    run = evaluate("http://service.invalid/ask", colour_file(tmp_path, "red", "blue"), results=tmp_path / "r")
    assert run.metrics["correct"] == 1


def test_a_shared_copy_has_the_images_without_their_names_or_metadata_and_still_pairs(tmp_path):
    square("red").save(tmp_path / "SECRET.jpg", comment="SECRET")
    row = {"inputs": {"question": "Colour?", "image": "SECRET.jpg"}, "outputs": {"answer": "red"}}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    run = play(tmp_path / "r", names_the_colour, "qa", cases=tmp_path / "q.jsonl")
    assert choose_runs([run], [], include_own=False) == ([], 1)
    copy_run(run, tmp_path / "shared")
    copy_runs(tmp_path / "shared", tmp_path / "mirror", {})
    assert not any(b"SECRET" in file.read_bytes() for file in (tmp_path / "shared").rglob("*") if file.is_file())
    copy = Results(tmp_path / "mirror").find(run.id)
    assert (copy.summary.cases, copy.metrics, copy.info.format_version) == (run.summary.cases, run.metrics, 3)
    assert colours(copy.folder.cases()[0].images) == ["red"]


def test_what_is_sent_to_langsmith_reads_back_with_its_image():
    photo = "data:;base64," + base64.b64encode(file_of("red", "JPEG", comment="SECRET")).decode()
    [case] = read_rows([{"inputs": {"question": "Colour?", "photo": photo}, "outputs": {"answer": "red"}}])
    inputs, outputs = langsmith._example(Redactor().record(case))
    [back] = read_rows([json.loads(json.dumps({"inputs": inputs, "outputs": {"answer": outputs["answer"]}}))])
    assert (back.question, colours(back.images)) == ("Colour?", ["red"])
    assert b"SECRET" not in back.images[0].content()


def test_a_stored_run_cannot_name_a_file_elsewhere(tmp_path):
    run = play(tmp_path / "r", names_the_colour, "qa", cases=colour_file(tmp_path, "red"))
    (run.folder.path / "cases.jsonl").write_text(
        json.dumps({"question": "q", "images": [str(tmp_path / "red.png")]}) + "\n"
    )
    with pytest.raises(InputError, match="damaged"):
        run.folder.cases()


def test_images_go_to_a_worker_and_come_back_once(tmp_path, monkeypatch):
    square("red").save(tmp_path / "red.png")
    (tmp_path / "mine.py").write_text(
        "import PIL.Image\nfrom toolboard import Case, Task\n"
        "def photo():\n    return PIL.Image.new('RGB', (8, 8), 'blue')\n"
        "task = Task(name='mine', tools=[photo], cases=[Case(question='q', images=['red.png'], reference='x')])\n"
    )
    model = ScriptedModel(in_turn(action("photo"), "Final Answer: x"))
    monkeypatch.setattr("toolboard.runs.remote.ModelHolder", lambda: ModelHolder(lambda *_: model))
    [plan] = plan_sweep({"model": "org/scripted", "task": tmp_path / "mine.py"})
    folder = enrol(plan, Results(tmp_path / "r"))
    order = pickle.dumps(Order.of(plan, [("1", 0)], None, folder.cases()))
    (tmp_path / "red.png").unlink()
    worker, updates = Worker(), []
    worker.start(pickle.loads(order))
    wait_for(lambda: updates.append(pickle.loads(pickle.dumps(worker.poll()))) or updates[-1].done or updates[-1].error)
    for update in updates:
        update.unpack(folder)
    assert updates[-1].error is None
    [episode, *_] = [each for update in updates for each in update.episodes]
    assert colours([*episode.images, *episode.calls[0].images]) == ["red", "blue"]
    assert sum(len(update.images) for update in updates) == 1
