from datetime import date, timedelta

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support import rows_of
from toolboard import Case, Episode, grade_answer, registry
from toolboard.scoring.rules import grade_reference

NUMBERS = st.integers(-(10**12), 10**12).map(lambda number: number / 10**4)
DATE_FORMS = ["{}", "{0:%B} {0.day}, {0.year}", "{:%d %b %Y}", "{:%d.%m.%Y}"]
FORMS = st.sampled_from(
    ["{}", "The answer is {}.", "**{}**", "{:,.4f}", "add(2, 3) gave {}", "\\boxed{{{}}}", "{:.14e}"]
)


def grade_within(tolerance, answer, reference):
    return grade_reference(Case(question="?", reference=reference, rules={"tolerance": tolerance}), answer).value


@pytest.mark.parametrize("row", rows_of("answers.jsonl"), ids=lambda row: row["id"])
def test_a_labelled_answer_is_marked_as_labelled(row):
    assert grade_within(1e-4, row["answer"], row["reference"]) == row["correct"]
    is_rounded = row["id"] in ("rounded-two-places", "large-off-by-fraction")
    assert grade_answer(row["answer"], row["reference"]).value == (row["correct"] or is_rounded)


@given(st.floats(10, 1e9), st.integers(1, 4))
def test_a_number_may_be_rounded_but_not_wrongly(number, places):
    assume(not number.is_integer() and len(repr(number).partition(".")[2]) > places)
    rounded = round(number, places)
    assert grade_answer(f"{rounded:.{places}f}", number).value == 1
    assert grade_answer(f"{rounded + 2 * 10**-places:.{places}f}", number).value == 0
    assert grade_within(0, f"{rounded:.{places}f}", number) == (rounded == pytest.approx(number, rel=1e-15, abs=0))


def test_multiverse_math_forgives_no_rounding():
    task, case = registry["multiverse-math"], Case(question="?", reference=2.718281828)
    episodes = [Episode(case_id="", question="?", output=each, outcome="answered") for each in ("2.7183", "2.72")]
    assert [task.grade(case, episode).value for episode in episodes] == [1, 0]


@given(NUMBERS, FORMS)
def test_a_number_matches_itself_and_not_its_neighbour(number, form):
    assert grade_answer(form.format(number), number).value == 1
    assert grade_within(1e-4, form.format(number), number + 0.001) == 0


@given(NUMBERS, NUMBERS)
def test_hedging_between_two_numbers_is_wrong(first, second):
    assume(abs(first - second) > abs(second) / 10)
    assert grade_answer(f"{first} or {second}", second).value == 0
    assert grade_answer(f"{first} or {second}", first).value == 0


@given(st.text() | st.text("0123456789.,-+e^/ *×²\\{}"), NUMBERS | st.text() | st.booleans() | st.lists(st.text()))
def test_any_answer_gets_a_mark_and_a_reason(answer, reference):
    score = grade_answer(answer, reference)
    assert score.value in (0, 1)
    assert score.explanation


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("Four.", 4, True),
        ("It has twenty-four zones in 2023.", 24, True),
        ("twenty-four", 4, False),
        ("two hundred and six", 206, True),
        ("two hundred", 2, False),
        ("one million two hundred thousand and five", 1200005, True),
        ("sixteen", 6, False),
        ("minus three", 3, False),
        ("four or five", 5, False),
        ("not four", 4, False),
        ("two and a half", 2, False),
        ("No one knows.", 1, False),
        ("One of the tools failed.", 1, False),
        ("It is 7, after two steps.", 7, True),
        ("It is 7, after two steps.", 2, False),
    ],
)
def test_a_number_in_words(answer, reference, right):
    assert grade_answer(answer, reference, question="How many in 2023?").value == right


@given(st.dates(date(1900, 1, 1)), st.sampled_from(DATE_FORMS), st.sampled_from(DATE_FORMS))
def test_a_date_matches_itself_in_any_form_and_not_the_next_day(day, written, said):
    reference, before = written.format(day), day - timedelta(1)
    assert grade_answer(f"It is due on {said.format(day)}.", reference).value == 1
    for wrong in ("{1}", "{0} or {1}", "{1}, {0}", "not {0}"):
        assert grade_answer(wrong.format(said.format(day), said.format(before)), reference).value == 0


def test_a_date_with_two_readings_matches_only_as_typed():
    assert grade_answer("03/04/2025", "2025-03-04").value == 0
    assert grade_answer("On 03/04/2025.", "03/04/2025").value == 1


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("It costs $1200.", "$1,200", True),
        ("1,200.00 dollars", "$1200", True),
        ("$12,000", "$1,200", False),
        ("$1,200 or $1,300", "$1,200", False),
        ("12.50%", "12.5%", True),
        ("112.5%", "12.5%", False),
        ("5kg", "5 kg", True),
        ("5 g", "5 kg", False),
        ("0.5 kg", "5 kg", False),
        ("-5 °C", "5 °C", False),
        ("It is -5.0°C.", "-5 °C", True),
        ("Within thirty days.", "30 days", True),
        ("30", "30 days", True),
        ("30 weeks", "30 days", False),
        ("10", "10 Downing Street", False),
        ("5 million", "5 million", True),
        ("five million", "5 million", True),
        ("5,000,000", "5 million", True),
        ("5", "5 million", False),
    ],
)
def test_a_quantity(answer, reference, right):
    assert grade_answer(answer, reference, question="In how many days?").value == right


@given(
    st.integers(1, 10**9),
    st.sampled_from(["${:,.2f}", "{:.2f} kg", "{:,.3f}%"]),
    st.sampled_from(["{:.2f}", "{:,.4f}"]),
)
def test_a_quantity_matches_itself_in_any_figures_and_not_its_neighbour(cents, written, said):
    for number, right in ((cents, 1), (cents + 1, 0), (cents * 10, 0)):
        answer = written.replace(written[written.index("{") : written.index("}") + 1], said).format(number / 100)
        assert grade_answer(f"It is {answer}.", written.format(cents / 100)).value == right


def test_the_reason_shows_the_number_that_was_read():
    assert grade_answer("I get 7,250.", 250).explanation == "answered 7250, expected 250"


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("It is Oslo.", "Oslo", True),
        ("Oslo, Bergen", "Oslo", False),
        ("It is not Oslo.", "Oslo", False),
        ("Osloville", "Oslo", False),
        ("New York", "York", False),
        ("Bergen and Oslo", ["Oslo", "Bergen"], True),
        ("Oslo", ["Oslo", "Bergen"], False),
        ("Yes, they do.", True, True),
        ("yes or no", True, False),
        ("No idea", False, False),
        ("", "Oslo", False),
    ],
)
def test_names_sets_and_verdicts(answer, reference, right):
    assert grade_answer(answer, reference, rivals=["Oslo", "Bergen", "New York"]).value == right


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("B", 1),
        ("(b)", 1),
        ("The answer is B.", 1),
        ("B. Mars", 1),
        ("Mars", 1),
        ("A planet: B", 1),
        ("A or B", 0),
        ("A", 0),
    ],
)
def test_multiple_choice(answer, right):
    assert grade_reference(Case(question="?", reference="B", choices=["Venus", "Mars"]), answer).value == right


@pytest.mark.parametrize(
    ("reference", "match", "passes", "fails"),
    [
        ("Oslo", "exact", " Oslo\n", "It is Oslo"),
        ("12 kg", "numeric", "12.0", "120 kg"),
        ("12", "contains", "12 of the 30", "120"),
        ("00742", None, "Code 00742", "742"),
        ("1,200", None, "1200.00", "200"),
        ("C++", None, "c++", "C"),
        ("東京", None, "答えは東京です", "京都"),
    ],
)
def test_a_reference_typed_as_text(reference, match, passes, fails):
    case = Case(question="?", reference=reference, rules={"match": match})
    assert (grade_reference(case, passes).value, grade_reference(case, fails).value) == (1, 0)
