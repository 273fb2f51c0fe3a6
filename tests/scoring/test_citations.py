import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolboard.records import Case, Episode, Passage
from toolboard.scoring.citations import without_citations
from toolboard.scoring.retrieval import score_retrieval

SOURCE = "2021/ferries-2021.pdf"


def correct(answer, reference=229, question="How many sailings were cancelled?"):
    case = Case(id="1", question=question, reference=reference)
    context = [Passage(text="229 were cancelled.", source=SOURCE, page=2)]
    episode = Episode(case_id="1", question=question, output=answer, outcome="answered", context=context)
    return score_retrieval(case, episode)["correct"].value


@pytest.mark.parametrize(
    "answer",
    [
        f"229 [{SOURCE}, page 2]",
        "229 (ferries-2021.pdf, p. 2)",
        "229, as Table 3 on pages 2-3 shows.",
        "229 sailings.\nSource: section 4.1, Page 2",
        "On page 2, 229.",
    ],
)
def test_a_citation_is_not_the_answer(answer):
    assert (correct(answer), correct(answer, reference=2), correct(answer, reference=3)) == (1, 0, 0)


def test_a_file_s_name_earns_nothing():
    assert correct("Buses (ferries-2021.pdf)", "ferries", "What does the firm run?") == 0


def test_a_page_or_a_file_that_is_asked_for_counts():
    assert correct("It is on page 2.", 2, "On which page are the cancellations?") == 1
    assert correct("In ferries-2021.pdf", "ferries-2021.pdf", "Where are the cancellations?") == 1
    assert correct("Table 7", 7, "At which table does the captain sit?") == 1


@given(st.text(st.characters(exclude_categories=["N"])), st.text())
def test_an_answer_that_cites_nothing_is_unchanged(answer, asked):
    assert without_citations(answer, [SOURCE], asked) == answer
