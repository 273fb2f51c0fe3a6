from dataclasses import replace

import pytest

from tests.support import play
from toolboard import Case, InputError, Task
from toolboard.analysis.comparison import compare
from toolboard.analysis.costs import cost_of
from toolboard.analysis.decision import decide
from toolboard.analysis.gate import gate
from toolboard.analysis.query import Query
from toolboard.records import JudgeReport
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.views.leaderboard import board_lines

TASK = Task(name="one", cases=[Case(question=str(number), reference="ok") for number in range(100)])


@pytest.fixture
def add(tmp_path):
    """A run that gets the first `right` of 100 cases right, and took `gb` at its peak."""

    def add(name, right, gb=0, folder="", info=None, entrant=None, **settings):
        run = play(
            tmp_path / folder, lambda turns: "ok" if int(turns[-1]["content"]) < right else "no", TASK, name, **settings
        )
        changes = {"peak_memory": int(gb * 1e9) or None, "entrant": run.info.entrant.model_copy(update=entrant)}
        run.folder.write_info(run.folder.info().model_copy(update=changes | (info or {})))
        return Run.open(run.folder)

    return add


@pytest.fixture
def verdict(tmp_path):
    return lambda **query: decide(Results(tmp_path).scan()[0], Query(**query))


def shipped(decision):
    return decision.winner and decision.winner.badge.label


def test_it_ships_the_cheapest_that_is_shown_to_be_close_and_good_enough(add, verdict):
    for name, right, gb in (("large", 90, 12.34), ("middle", 89, 4), ("small", 50, 1)):
        add(name, right, gb)
    assert verdict().sentence == (
        "Ship middle: it is the cheapest by memory that is shown to be within 10 points of every rival. "
        "It scores 89% (95%: 81% to 94%)."
    )
    assert [shipped(verdict(margin=60, min_score=least)) for least in (None, 0.7, 0.88)] == ["small", "middle", None]
    assert verdict(min_score=0.99).sentence.startswith("None will do: every entrant is shown to score under 99%.")
    assert "cannot tell yet" in verdict(margin=1).sentence
    assert "no entrant that is known to meet the limits is shown" in verdict(max_memory=2, min_score=0.5).sentence
    assert "only entrant within the limits" in verdict(max_memory=2).sentence
    assert shipped(verdict(max_memory=2, min_score=0.3)) == "small"
    assert "No entrant is known to meet" in verdict(max_memory=0.5).sentence
    assert verdict(max_memory=12.3).left_out == []
    assert [(name, "over the limit of 12.2 GB" in why) for name, why in verdict(max_memory=12.2).left_out] == [
        ("large", True)
    ]
    assert verdict(search="l").left_out == []
    assert verdict(search="m").left_out == [("large", "hidden by the filters")]
    assert "within 10 points of every rival that is not filtered out" in verdict(search="m").sentence


def test_the_user_s_own_hardware_comes_first(add, verdict):
    for name, right in (("ours", 55), ("ours too", 20)):
        add(name.replace(" ", "-"), right, 10, folder="reference")
    add("mine", 85, 3, info={"hardware": "my GPU"})
    assert (verdict().board.hardware, shipped(verdict(max_memory=16))) == ("my GPU", "mine")
    timed = verdict(max_latency=60)
    assert (shipped(timed), [name for name, _ in timed.left_out]) == ("mine", ["ours", "ours-too"])


def test_an_entrant_whose_memory_is_not_known_is_named_and_stays_a_rival(add, verdict):
    add("local", 55, 3)
    add("worse", 10, 3)
    add("served", 85, entrant={"endpoint": "http://localhost:9/v1", "name": "served"})
    found = verdict(max_memory=16)
    assert (shipped(found), "more than 10 points behind served" in found.sentence) == (None, True)
    assert found.left_out == [("served", "its memory is not known, so it is compared but cannot be chosen")]
    assert shipped(verdict(max_latency=60)) == "served"


def test_a_figure_that_was_taken_under_load_rules_out_only_what_could_not_fit_alone(add, verdict):
    old = add("old", 90, 8, info={"parameters": 2 * 10**9})
    (old.folder.path / "timings.jsonl").unlink()
    lines = (each.model_copy(update={"seconds": 8.0}).model_dump_json() + "\n" for each in old.episodes())
    (old.folder.path / "episodes.jsonl").write_text("".join(lines))
    add("new", 50, 1)
    # Its weights take 4 GB, and it played 4 side by side.
    for limit in ({"max_memory": 5}, {"max_latency": 3}):
        found = verdict(min_score=0.3, **limit)
        assert (shipped(found), "may fit for one user" in found.left_out[0][1]) == (None, True)
    for limit in ({"max_memory": 3}, {"max_latency": 1}, {"max_memory": 5, "max_latency": 1}):
        assert shipped(verdict(min_score=0.3, **limit)) == "new"


def flaky(inputs):
    if int(inputs["question"]) >= 30:
        raise ValueError("no opinion")
    return {"key": "fine", "score": 1}


def steady(inputs):
    return {"key": "fine", "score": 1}


def test_ungraded_episodes_count_against_an_entrant(add, verdict):
    first, second = (add(name, 100, evaluators=[flaky]) for name in "ab")
    found = verdict(metric="fine")
    assert (shipped(found), "on 30/100 graded" in found.sentence) == (None, True)
    assert gate(first, None, "fine", 0.9).report()["reasons"] == [
        "fine is 0.3 with 30/100 graded and the rest taken as 0, under 0.9."
    ]
    assert (gate(first, None, "fine", 0.3).passed, gate(first, second, "fine").passed) == (True, False)
    assert gate(first, second).passed


def test_scores_from_different_scorers_carry_no_verdict_and_pass_no_gate(add, verdict):
    first, second = (
        add("a", 100, evaluators=[steady]),
        add("b", 100, evaluators=[lambda outputs: {"key": "fine", "score": 1}]),
    )
    assert (verdict(metric="fine").verdict.outcome, verdict().verdict.outcome) == ("in doubt", "ship")
    assert "not comparable" in gate(first, second, "fine").report()["reasons"][0]


def test_nor_does_a_judge_that_is_no_better_than_chance(add, verdict, tmp_path):
    for name in "ab":
        add(name, 100, evaluators=[steady])
    runs = Results(tmp_path).scan()[0]
    assert decide(runs, Query("fine")).winner
    coin = JudgeReport(
        model="coin", tried_on="", passed_right=5, right=10, failed_wrong=5, wrong=10, beats_chance=False
    )
    runs[0].info.judges["fine"] = coin
    assert decide(runs, Query("fine")).sentence.endswith("The judge, coin, is no better than chance.")


def test_a_file_is_named_where_its_quantisation_would_not_tell_which(add, verdict):
    files = {"m-UD-Q4_K_XL": "Q4_K_M", "m.q5_k_m": "Q5_K_M", "before": "Q8_0", "after": "Q8_0"}
    for place, (file, quantisation) in enumerate(files.items()):
        add(file, 90 - place, entrant={"model": "M", "quantisation": quantisation, "revision": file})
    labels = ["M · Q4_K_M · m-UD-Q4_K_XL", "M · Q5_K_M", "M · Q8_0 · before", "M · Q8_0 · after"]
    assert [row.badge.label for row in verdict().board.rows] == labels


def test_a_change_of_one_setting_is_priced(add, verdict):
    def weights(right, gb, **entrant):
        size = int(gb * 1e9) if "quantisation" in entrant else None
        return add("m", right, gb, info={"parameters": 10**9, "file_size": size}, entrant=entrant)

    weights(90, 4, precision="fp32")
    q8, q4 = (
        weights(right, gb, model="M", quantisation=name, revision=name)
        for right, gb, name in ((90, 1, "Q8_0"), (78, 0.8, "Q4_0"))
    )
    add("other", 50, shots=0)
    same, lower = verdict().trade_offs
    assert same.startswith("For m · fp32, Q8_0 in place of fp32: the same score (-4 to 4), 3.0 GB less")
    assert lower.startswith("For M · Q8_0, Q4_0 in place of Q8_0: 12 points lower (5 to 20), 0.2 GB less")
    assert compare(q4, q8).trade_off == lower.removeprefix("For M · Q8_0, ")
    assert board_lines(verdict(precisions=["Q4_0"]).board)[1][1] == "M · Q4_0\n800 MB file"


@pytest.mark.parametrize(
    "bad", [{"margin": 101}, {"min_score": 80}, {"max_memory": -1}, {"max_latency": float("nan")}, {"sizes": ["big"]}]
)
def test_a_bad_option_is_refused(bad):
    with pytest.raises(InputError, match=r"must be a number|cannot be"):
        Query(**bad)


def test_a_change_saves_no_time_by_having_played_other_cases(add, monkeypatch):
    def timed(runs):
        return replace(cost_of(runs), latency=1.0 + runs[0].info.entrant.shots, under_load=False)

    monkeypatch.setattr("toolboard.analysis.changes.cost_of", timed)
    usual = add("a", 50)
    assert "faster" in compare(add("a", 50, shots=1), usual).trade_off
    assert "faster" not in compare(add("a", 50, shots=1, limit=10), usual).trade_off
