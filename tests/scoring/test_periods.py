"""References that are a decade, a century or a span of years, and a decade as the answer for a year."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolboard import grade_answer
from toolboard.scoring.period_answers import grade_period

WHEN = "When was the hall built?"
YEARS = st.integers(1000, 2089)

KINDS = [
    ("the 1980s", ["1984", "In the 80s.", "the early eighties", "On 3 May 1989."], ["1990", "the 1970s or 1980s"]),
    ("the 1980s", ["It is a 1995 copy of a hall built in the 1980s."], ["In the 20th century.", "Not in the 1980s."]),
    ("the late 1980s", ["1988", "the 1980s"], ["1981", "the early 1980s"]),
    ("12th century", ["the twelfth century", "the 1100s", "In 1150."], ["the 11th century", "1250", "12"]),
    ("7th century", ["AD 628", "628 CE"], ["628 BC", "the 7th century BC"]),
    ("5th century BC", ["447 BC", "the fifth century BCE"], ["AD 447", "the 5th century"]),
    ("1648-51", ["1648–1651", "Between 1648 and 1651.", "It began in 1648 and ended in 1651."], ["1648", "1648-52"]),
    ("from 1939 to 1945", ["1939-45", "1 September 1939 to 2 September 1945"], ["1939 or 1945", "1938-1945"]),
    ("the 1999–2000 season", ["1999/00", "In 1999."], ["1999-2001", "1998"]),
    ("1931", ["In the early 1930s."], ["In the late 1930s.", "the 1920s or 1930s", "the 20th century", "the 1900s"]),
    ("1931", ["At the start of the 1930s."], ["After the 1930s.", "I'm not sure, but it looks like the 1930s."]),
    ("the 1950s", ["1952-55"], ["1955-1975", "Between 1955 and 1975.", "Before the 1950s.", "No earlier than 1959."]),
    ("12th century", ["It was begun in the 12th and roofed in the 14th century."], ["11th–12th century"]),
    ("2021-2024", ["FY2021–FY2024", "Work began in 2021 and took until its opening in 2024."], ["2021-2025"]),
    ("2019-2020", ["In 2019 and 2020."], ["In 2020 and 2021."]),
    ("1930s", ["The hall that replaced the 1889 barn went up in the 1930s."], ["I don't know. A photo is from 1935."]),
    ("1930s", [], ["1935? 1945? 1955?"]),
    ("1939-1945", ["It began in 1939 and ended in 1945, and probably cost much."], ["1914, 1939, 1945, 1950"]),
    ("2018 to 2020", ["2018, 2019, and 2020."], ["2018, 2019 or 2020", "2017, 2018, 2019 and 2020"]),
    ("2003-2004", ["2003/4"], ["The 2004/5 season"]),
    ("1912", [], ["It was planned in the 1910s and built in the 1920s.", "Long after the fire of the 1910s."]),
    ("2015", ["2015"], ["In the 2010s."]),
    ("3 May 1931", ["1931"], ["In the 1930s."]),
]


@pytest.mark.parametrize(("reference", "right", "wrong"), KINDS)
def test_only_the_right_answers_pass(reference, right, wrong):
    assert [each for each in [*right, *wrong] if grade_answer(each, reference, question=WHEN).value] == right


@pytest.mark.parametrize(
    ("reference", "answer"), [("1931", "the 1930s"), ("the late 1980s", "the 1980s"), ("1979-80", "1979")]
)
def test_a_vaguer_answer_passes_only_as_a_close_call(reference, answer):
    score = grade_answer(answer, reference, question=WHEN)
    assert (score.value, score.close) == (1, True)


def test_the_century_that_was_asked_for_counts_before_a_year():
    assert grade_answer("In 1564, in the 15th century.", "16th century", question="In which century?").value == 0


def test_a_decade_is_no_answer_to_which_year():
    assert grade_answer("In the 1930s.", "1931", question="In which year was the hall built?").value == 0


@pytest.mark.parametrize(
    ("question", "reference", "answer"),
    [
        ("How hot was July?", "the 90s", "In 2023 it was in the 90s."),
        ("What is the rent a year?", "1500-2000", "$1,500 to $2,000"),
        ("How old was she when she died?", "80s", "She died in 1985, aged 62."),
        ("What is the rent?", "1500-2000", "As of 2024, it is 1,500-2,000."),
        (WHEN, "2024-03", "March 2024"),
        (WHEN, "2011-12", "March 2012"),
        (WHEN, "the 1900s", "In the 1950s."),
        (WHEN, "12th century", "The twelfth."),
    ],
)
def test_what_may_not_be_a_period_is_left_to_the_other_rules(question, reference, answer):
    assert grade_period(answer, reference, question) is None


@given(YEARS, YEARS.filter(lambda year: year % 100 >= 10))
def test_a_year_is_right_for_its_own_decade_alone(year, other):
    assert grade_answer(f"In {year}.", f"the {other // 10}0s", question=WHEN).value == (year // 10 == other // 10)


@given(YEARS, st.integers(2, 9), st.integers(2, 9), st.sampled_from(["{}-{}", "From {} to {}.", "between {} and {}"]))
def test_a_span_is_right_only_with_both_ends(first, length, other, form):
    score = grade_answer(form.format(first, first + other), f"{first}–{(first + length) % 100:02}", question=WHEN)
    assert score.value == (length == other)
