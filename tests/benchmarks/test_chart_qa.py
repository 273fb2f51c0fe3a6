import itertools
import random
import re
from collections import Counter, defaultdict

import pytest

from benchmarks.chart_qa import FIRMS, TRADES, chart_for, questions
from benchmarks.chart_qa.charts import KINDS, NAMES, make_chart
from tests.support import finish, play, scripted_queue
from toolboard import Case, registry
from toolboard.analysis.board import build_board
from toolboard.analysis.variants import variant_rows
from toolboard.planning.sweeps import plan_sweep
from toolboard.scoring.rules import grade_reference

TASK = registry["chart-qa"]
ASKING = {"value_of": 1, "extreme": 1, "difference": 1, "comparison": 2}


def asked(name, count):
    """With no drawing, so that there can be many."""
    for seed in range(count):
        rng = random.Random(seed)
        chart = make_chart(rng, KINDS[seed % 4], "", ASKING[name])
        yield chart, Case(**getattr(questions, name)(rng, chart))


def read_off(chart, question):
    """The answer from the question's words and the chart alone."""
    if "title" in question:
        return chart.title
    rows = [dict(zip(chart.labels, values, strict=True)) for values in chart.series.values()]
    words = re.findall(r"\w+", question)
    rows = [rows[list(chart.series).index(word)] for word in words if word in chart.series] or rows
    values = [row[word] for row in rows for word in words if word in row]
    if values:
        return str(values[0] - sum(values[1:]))
    if len(rows) == 2:
        [label] = [label for label in chart.labels if rows[0][label] > rows[1][label]]
        return label
    return (max if "highest" in words else min)(rows[0], key=rows[0].get)


def seeing(seed, charts):
    drawn = [chart_for(seed, place, series) for place in range(charts) for series in (1, 2)]
    by_image = {case.images[0].id: chart for chart, case in drawn}

    def script(messages):
        images = [image for turn in messages for image in turn.get("images", ())]
        return read_off(by_image[images[0].id], messages[-1]["content"]) if images else "50"

    return script


@pytest.mark.parametrize(("seed", "settings"), [("classic", {}), (5, {"split": "generated", "seed": 5, "limit": 24})])
def test_an_agent_that_reads_the_chart_gets_full_marks(tmp_path, seed, settings):
    run = play(tmp_path, seeing(seed, 4), "chart-qa", **settings)
    cases = run.folder.cases()
    assert (run.metrics["correct"], len(cases), len({case.images[0].id for case in cases})) == (1, 24, 8)
    assert {case.metadata["kind"] for case in cases} == set(KINDS)
    assert Counter(case.difficulty for case in cases) == dict.fromkeys(range(1, 7), 4)


@pytest.mark.parametrize("name", ASKING)
def test_no_answer_follows_from_the_question_or_from_a_place(name):
    answers, places = Counter(), defaultdict(Counter)
    for chart, case in asked(name, 2000):
        assert read_off(chart, case.question) == case.reference_text
        assert case.reference_text not in re.findall(r"\w+", case.question)
        answers[case.reference] += 1
        if case.reference_text in chart.labels:
            places[chart.kind][chart.labels.index(case.reference_text)] += 1
    assert max(answers.values()) / 2000 < 0.05
    assert all(max(each.values()) / each.total() < 1 / len(chart.labels) + 0.07 for each in places.values())


@pytest.mark.parametrize("name", ASKING)
def test_an_answer_is_right_in_a_sentence_and_wrong_in_a_list_or_when_it_is_near(name):
    for chart, case in asked(name, 40):
        right = case.reference_text
        assert all(grade_reference(case, form.format(right)).value for form in ("{}", " {}.", "The answer is {}."))
        assert not right.isdigit() or grade_reference(case, f"{right}.0.").value
        values = [str(value) for each in chart.series.values() for value in each]
        others = [each for each in (chart.labels if right in chart.labels else values) if each != right]
        wrong = [others[0], f"{right} or {others[0]}", ", ".join([right, *others]), ", ".join([*others, right])]
        wrong += [f"{int(right) + 1}", f"{right}.4", f"{right}0"] if right.isdigit() else []
        wrong += [f"{right}-{others[0]}", f"{others[0]} to {right}"] if right in chart.labels else [f"-{right}"]
        assert [answer for answer in wrong if grade_reference(case, answer).value] == []


def test_guessing_and_listing_earn_next_to_nothing(tmp_path):
    everything = ", ".join([*map(str, range(100)), *FIRMS, *TRADES, *itertools.chain(*NAMES.values())])
    for reply, most in (("", 0), (everything, 0), ("50", 0.05), ("Paris", 0.05), ("I don't know.", 0)):
        assert play(tmp_path, lambda messages, reply=reply: reply, "chart-qa").metrics["correct"] <= most


def test_the_control_withholds_only_the_image_and_is_never_ranked(tmp_path):
    queue = scripted_queue(tmp_path, a=seeing("classic", 1), b=seeing("classic", 1))
    for model, retrieval in (("org/a", None), ("org/a", "closed-book"), ("org/b", "closed-book")):
        [plan] = plan_sweep({"model": model, "task": "chart-qa", "limit": 6, "retrieval": retrieval})
        assert plan.shows_images == (retrieval is None)
        finish(queue, [plan])
    prompts = [request.messages for model in queue.loads for request in model.requests]
    shown = [[{**turn, "images": None} for turn in each] for each in prompts if each[-1].get("images")]
    blind = [[{**turn, "images": None} for turn in each] for each in prompts if not each[-1].get("images")]
    assert {repr(each) for each in shown} == {repr(each) for each in blind}
    assert {len(each) for each in prompts} == {2}
    board = build_board(queue.results.scan()[0])
    assert [row.overall and row.overall.value for row in board.rows] == [1, None]
    assert [(run.info.variant_label, run.metrics["correct"]) for *_, run in variant_rows(board)] == [
        ("with images", 1),
        ("closed-book", 0),
        ("closed-book", 0),
    ]
