import json
import shutil

import pytest

from tests.pictures import colours, colours_in, data_url, file_of, names_the_colour, square
from tests.support import action, play, tool_call
from toolboard import Case, Task
from toolboard.errors import InputError
from toolboard.records.identity import case_hashes
from toolboard.store.results import Results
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
