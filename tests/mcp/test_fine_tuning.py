import json

import pytest

from tests.support import in_turn, play, tool_call
from toolboard.analysis.query import Query
from toolboard.sharing.sft import export_sft


@pytest.mark.slow
def test_an_export_lists_a_server_s_tools_and_starts_none_for_its_episodes(shop, tmp_path):
    cases = shop.cases(*({"question": name, "reference": "done"} for name in ("tea", "jam", "pot")))
    script = in_turn(tool_call("add_order", title="tea", config="!"), "done")
    run = play(tmp_path / "results", script, "qa", cases=cases, mcp=shop.config(), strategy="native")
    before = len(shop.started())
    assert export_sft([run], tmp_path / "sft.jsonl", Query()).written == 3
    assert (len(shop.started()) - before <= 1, shop.alive()) == (True, [])
    line = json.loads((tmp_path / "sft.jsonl").read_text().splitlines()[0])
    assert "add_order" in [tool["function"]["name"] for tool in line["tools"]]
    assert line["messages"][-2]["content"] == run.episodes()[0].calls[0].observation
