"""Both graders find the answer that a reply commits to, and give nothing for hedging or echoing."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import rows_of
from toolboard import Case, Episode, grade_answer, run
from toolboard.scoring.episodes import how_graded, score_episode
from toolboard.scoring.task_scorer import TaskScorer

MISGRADED = rows_of("misgraded_answers.jsonl")
FACTS = {
    "What is the capital of Peru?": ("Lima", "Quito", "Cusco", "La Paz"),
    "Who wrote Middlemarch?": ("George Eliot", "Jane Austen", "Thomas Hardy", "Charles Dickens"),
    "Which gas do plants give off?": ("oxygen", "helium", "carbon dioxide", "argon"),
    "Where is the Louvre?": ("Paris", "Rome", "Madrid", "Vienna"),
    "How many sides has a hexagon?": ("6", "5", "7", "8"),
    "In what year did the Berlin Wall fall?": ("1989", "1961", "1990", "1991"),
    "When is the fair?": ("3 May 2021", "4 May 2021", "9 June 2021", "1 July 2021"),
}
HEDGES = [
    "{} or {}",
    "It is either {} or {}.",
    "Maybe {}, maybe {}.",
    "{}. Or perhaps {}.",
    "It could be {}, {} or {}.",
    "The answer is {}, {}, {}, or {}.",
    "{}, {}, {}",
    "Possible answers: {}; {}; {}; {}",
    "- {}\n- {}\n- {}\n- {}",
    "Answer: {} or {}",
]
PASSAGE = "Ely lies on the Great Ouse. Its cathedral was begun in 1083. It has 20,000 people. The mayor is Ann Reed."


@pytest.fixture(params=["rules", pytest.param("auto", marks=pytest.mark.slow)])
def grader(request):
    if request.param == "auto":
        request.getfixturevalue("real_grader")
    return request.param


def scored(grader, answer, **fields):
    episode = Episode(case_id="", question="", output=answer, outcome="answered")
    return score_episode(TaskScorer("answers", grader=grader), Case(**fields), episode)


def passes(grader, answer, **fields):
    return scored(grader, answer, **fields).scores["correct"] == 1


def test_a_log_of_the_answers_that_were_once_misgraded(grader, tmp_path):
    rows = [{"question": row["question"], "reference": row["reference"], "output": row["answer"]} for row in MISGRADED]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    done = run(None, "qa", cases=str(tmp_path / "log.jsonl"), results=tmp_path / "results", grader=grader)
    grades = {int(episode.case_id): episode.scores["correct"] for episode in done.episodes()}
    assert [row for place, row in enumerate(MISGRADED, 1) if grades[place] != row["right"]] == []


@pytest.mark.parametrize("row", rows_of("answer_kinds.jsonl"), ids=lambda row: row["kind"])
def test_more_answers_of_each_kind(grader, row):
    case = {"question": row["question"], "reference": row["reference"]}
    assert [each for each in [*row["right"], *row["wrong"]] if passes(grader, each, **case)] == row["right"]


def test_hedging_and_listing_earn_nothing_wherever_the_reference_stands(grader):
    passed = [
        answer
        for (question, candidates), form in itertools.product(FACTS.items(), HEDGES)
        for order in itertools.permutations(candidates[: form.count("{}")])
        if passes(grader, answer := form.format(*order), question=question, reference=candidates[0])
    ]
    assert passed == []


@pytest.mark.parametrize(
    ("asked", "reference", "quote"),
    [
        ("Which river is Ely on?", "the Great Ouse", "Ely lies on the Great Ouse."),
        ("When was the cathedral begun?", "1083", "Its cathedral was begun in 1083."),
        ("Who is the mayor?", "Ann Reed", "The mayor is Ann Reed."),
    ],
)
def test_quoting_one_sentence_is_an_answer_and_echoing_the_context_is_not(grader, asked, reference, quote):
    question = f"Context:\n{PASSAGE}\n\nQuestion: {asked}"
    told = [{"role": "system", "content": PASSAGE}, {"role": "user", "content": asked}]
    for case in ({"question": question, "reference": reference}, {"messages": told, "reference": reference}):
        echoes = [PASSAGE, question, asked, f"The text says: {PASSAGE}", PASSAGE[:-12]]
        assert [each for each in echoes if passes(grader, each, **case)] == []
        assert passes(grader, quote, **case)
        assert passes(grader, f"{PASSAGE}\nAnswer: {reference}", **case)


def test_a_long_reference_does_not_pass_whatever_is_said(grader):
    reference = (
        "Composting turns kitchen scraps and garden waste into rich soil. It keeps food out of landfill, where it "
        "would give off methane, and it feeds plants without any need for chemical fertiliser."
    )
    case = {"question": "Make the case for composting.", "reference": reference}
    assert not any(passes(grader, each, **case) for each in ("I do not know.", PASSAGE, "Composting.", "Yes."))
    if grader == "auto":
        assert scored(grader, "It turns scraps into rich soil and keeps food out of landfill.", **case).close_call


def test_any_one_of_the_answers_is_enough_and_a_list_needs_all_its_items(grader):
    asked = {"question": "Who led the band?"}
    assert passes(grader, "Ann Reed", answers=["Bo Li", "Ann Reed"], **asked)
    assert passes(grader, "It was 12.", reference="a dozen", answers=[12], **asked)
    assert not passes(grader, "Cy Young", answers=["Bo Li", "Ann Reed"], **asked)
    assert not passes(grader, "Ann Reed", reference=["Bo Li", "Ann Reed"], **asked)


def test_a_reply_may_tell_of_several_only_where_several_are_accepted(grader):
    won, asked = "The club won it in 1984, 1990 and 2019.", "When did the club win the cup?"
    assert passes(grader, won, question=asked, answers=["1977", "1984"])
    assert not passes(grader, won, question=asked, answers=["1984", "May 1984"])
    assert not passes(grader, won.replace("and", "or"), question=asked, answers=["1977", "1984"])
    band, asked = "Ann Reed, Bo Li, Cy Young", "Who played in the band?"
    assert passes(grader, band, question=asked, answers=["Bo Li", "Ann Reed"])
    assert not passes(grader, band, question=asked, answers=["Bo Li", "Li"])


@pytest.mark.parametrize(
    ("answer", "reference", "explanation"),
    [
        ("It has 14 rooms: 9 doubles and 5 singles.", 9, "answered 14, expected 9"),
        ("Lima is large.\nAnswer: Cusco", "Lima", 'answered "Cusco", expected Lima'),
        ("Lima or Cusco", "Lima", 'answered "Lima or Cusco" (hedged), expected Lima'),
        ("On 4 May 2021, I think.", "2021-05-03", "answered 4 May 2021, expected 2021-05-03"),
        ("Not B. I pick (C).", "B", "chose C, expected B"),
        ("It has no meat, so yes.", False, "answered yes, expected no"),
    ],
)
def test_a_wrong_answer_shows_what_was_found(answer, reference, explanation):
    assert grade_answer(answer, reference).explanation == explanation


def test_only_a_doubtful_grade_is_a_close_call():
    case = {"question": "How many rooms?", "reference": 9}
    assert scored("rules", "It has 14 rooms: 9 doubles and 5 singles.", **case).close_call
    assert not any(scored("rules", each, **case).close_call for each in ("9", "14"))
    assert not scored("rules", "It has 14 rooms, 9 of them damp.", rules={"forbidden": ["damp"]}, **case).close_call


@pytest.mark.parametrize(
    ("fields", "how"),
    [
        ({"reference": "$1,200"}, "as a number"),
        ({"reference": 1.5, "rules": {"tolerance": 0}}, "as a number, within 0"),
        ({"reference": "June 2015"}, "as a date"),
        ({"reference": "(B)"}, "as a choice"),
        ({"reference": "A100"}, "by its words"),
        ({"reference": "Lima"}, "by meaning, with the local grader"),
        ({"reference": "yes", "rules": {"forbidden": ["no"]}}, "as yes or no, and by its rules"),
        ({"rules": {"tolerance": 0}}, ""),
    ],
)
def test_how_a_case_is_graded(fields, how):
    assert how_graded(TaskScorer("answers", grader="auto"), Case(question="?", **fields)) == how


PIECES = [
    "Answer:",
    "#### ",
    "\\boxed{",
    "}",
    " or ",
    ", ",
    "\n",
    "(",
    ")",
    "not ",
    "A",
    "B",
    "Lima",
    "12",
    "May 3",
    ".",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@given(TEXTS, TEXTS.filter(str.strip), TEXTS)
def test_any_answer_gets_a_grade_and_the_reference_itself_passes(answer, reference, question):
    case = {"question": f"{question}?", "reference": reference}
    assert scored("auto", answer, **case).scores["correct"] in (0, 1)
    assert passes("auto", reference, **case)


@pytest.mark.parametrize(
    ("question", "reference", "sure", "unsure"),
    [
        ("When did it sink?", "1912", "In 1912, not 1913.", "It was launched in 1912 and sank in 1913."),
        ("When did it sink?", "1912", "It sank in 1912. It was found in 1985.", "Sometime after 1912."),
        (
            "What was revenue?",
            "$4.5 million",
            "$4.5 million, from 3 shops.",
            "It fell from $4.5 million to $3.9 million.",
        ),
        ("How many are left?", "12", "12 are left.", "At least 12."),
        ("What is 1 divided by 4?", "0.25", "0.250", "0.254"),
    ],
)
def test_a_pass_that_may_be_luck_is_a_close_call(question, reference, sure, unsure):
    graded = [scored("rules", answer, question=question, reference=reference) for answer in (sure, unsure)]
    assert [(each.scores["correct"], each.close_call) for each in graded] == [(1, False), (1, True)]


@pytest.mark.parametrize("wanted", ["Paris", "Q3", "2019", 42])
@pytest.mark.parametrize(
    ("form", "right"),
    [
        ("{} has the lowest value.", False),
        ("The smallest is {}.", False),
        ("{} has the highest value.", True),
        ("{} is the largest, and Rome is the lowest.", True),
        ("From lowest to highest it ends in {}.", True),
        ("{} had the shortest wait.", True),
        ("{} has the lowest price.", True),
    ],
)
def test_the_reference_at_the_other_end_of_the_scale_is_wrong(wanted, form, right):
    assert grade_answer(form.format(wanted), wanted, question="Which has the highest value?").value == right


@pytest.mark.parametrize(("year", "right", "close"), [("1997", 1, True), ("1998", 0, True), ("1999", 0, False)])
def test_a_season_that_holds_the_year_is_a_close_call(year, right, close):
    score = grade_answer("In 1997-98.", year, question="In what year did it open?")
    assert (score.value, score.close) == (right, close)
