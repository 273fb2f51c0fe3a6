import pytest

from tests.pictures import colours, data_url, names_the_colour
from tests.support import ScriptedModel, action, play, position
from toolboard.llm.vision.viewing import Blind

pytestmark = pytest.mark.slow


def script(messages):
    if position(messages)[1]:
        return f"Final Answer: {names_the_colour(messages)}"
    return action("misbehave", how="show " + data_url("red").partition(",")[2])


def run_on(shop, results):
    return play(results, script, "qa", cases=shop.cases({"question": "Look.", "reference": "red"}), mcp=shop.config())


def test_an_mcp_tool_s_image_reaches_the_model(shop, tmp_path):
    run = run_on(shop, tmp_path)
    [call] = run.episodes()[0].calls
    assert (call.observation, colours(call.images)) == ("The shelf.\n[image: image/png]", ["red"])
    assert run.metrics["correct"] == 1


def test_a_model_that_cannot_see_is_told_the_image_s_type_and_the_run_says_so(shop, tmp_path, monkeypatch):
    def refuse(model, viewing):
        raise Blind("It cannot see.")

    monkeypatch.setattr(ScriptedModel, "check_sight", refuse, raising=False)
    run = run_on(shop, tmp_path)
    assert (run.status, run.episodes()[0].output) == ("complete", "nothing")
    assert any("could not see" in note and "--image-size" in note for note in run.info.notes)
