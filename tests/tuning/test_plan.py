import random

import pytest

from toolboard import Case, Task, registry
from toolboard.errors import InputError
from toolboard.tuning.budget import Budget
from toolboard.tuning.split import split_by_hash, split_by_seed

NAMES = ["Alder", "Birch", "Cedar", "Dogwood", "Elm", "Ginkgo", "Hazel", "Juniper", "Kauri", "Larch", "Maple", "Oak"]
FACTS = ["Who founded the town of {}?", "Which river runs through {}?", "What is the main export of {}?"]


def cases_of(pairs):
    return [Case(id=str(place), question=asked, reference=key) for place, (asked, key) in enumerate(pairs)]


def sides(cases, plays=1000):
    split = split_by_hash(cases, Budget(plays), None, False, "the file")
    return [{case.question for case in side} for side in (split.held_out, [*split.lessons, *split.development])]


def test_a_case_keeps_its_side_whatever_the_budget_and_the_order():
    cases = cases_of((f"What is {n} + 1?", n + 1) for n in range(300))
    held_out, others = sides(cases)
    assert len(held_out) == len(others) == 150 and held_out.isdisjoint(others)
    for seed in range(10):
        chance = random.Random(seed)
        fewer = sides(chance.sample(cases, len(cases)), chance.randrange(40, 1000))
        assert fewer[0] <= held_out and fewer[1] <= others


@pytest.mark.parametrize("seed", range(5))
def test_of_questions_that_are_all_but_the_same_only_one_is_used(seed):
    chance = random.Random(seed)
    facts = [(form.format(name), f"{name[::-1]} {place}x") for name in NAMES for place, form in enumerate(FACTS)]
    edits = [str, str.upper, lambda text: f" {text[:-1]} ", "Please, {}".format, lambda text: text[:7] + text[8:]]
    cases = cases_of([*facts, *((chance.choice(edits)(asked), key) for asked, key in facts)])
    split = split_by_hash(cases, Budget(1000), None, False, "the file")
    used = [case.reference for case in (*split.held_out, *split.lessons, *split.development)]
    assert sorted(used) == sorted(key for _, key in facts) and split.repeats == len(facts)


def test_cases_that_share_a_template_or_their_numbers_are_not_taken_for_repeats():
    template = "You sort the tickets of a garden centre. Say whether this one is about a tree or about a tool: {}"
    tickets = [(template.format(f"{name} {trouble}"), "tree") for name in NAMES for trouble in ("wilts", "has aphids")]
    sums = [(f"What is {n} {sign} 2?", "a number") for n in range(10) for sign in "+-*/"]
    for pairs in (tickets, sums):
        assert sum(map(len, sides(cases_of(pairs)))) == len(pairs)


@pytest.mark.parametrize("name", [name for name, task in registry.items() if task.generate])
def test_no_generated_question_is_in_two_sets(name):
    split = split_by_seed(registry[name], 0, Budget(60), None)
    asked = [{case.asks for case in side} for side in (split.lessons, split.development, split.held_out)]
    assert len(split.held_out) == 12 and all(asked) and len(set().union(*asked)) == sum(map(len, asked))


def test_a_generator_with_few_cases_shares_them_or_is_refused():
    def task(count):
        return Task(name="few", generate=lambda draw: Case(question=f"Say {draw.rng.randrange(count)}.", reference=1))

    split = split_by_seed(task(40), 0, Budget(400), None)
    asked = [case.question for case in (*split.held_out, *split.development, *split.lessons)]
    assert len(set(asked)) == len(asked) >= 30 and len(split.held_out) >= 15
    with pytest.raises(InputError, match="at least 20 different cases"):
        split_by_seed(task(12), 0, Budget(400), None)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("-m a/b -t multiverse-math --budget 39", "needs at least 40 episodes"),
        ("-m a/b -t multiverse-math --budget 100 --trials 3", "needs at least 120 episodes"),
        ("-m a/b -t multiverse-math --budget 1000000", "at most 20,000"),
        ("-m a/b -t multiverse-math --limit 8", "at least 20 different cases"),
        ("-m a/b --cases few.csv", "few.csv has 15, not counting 15 that repeat"),
        ("-m a/b -m c/d -t multiverse-math", "Models (--model) takes one value"),
        ("-m a/b -t multiverse-math --shots 0 --shots 3", "one baseline"),
        ("--cases few.csv", "needs a model"),
        ("-m a/b -t multiverse-math --metric kindness", "No episode would have the score"),
        ("-m a/b -t multiverse-math --reflect-endpoint http://127.0.0.1:1", "needs a reflection model"),
        ("-m a/b -t multiverse-math --reflect c/d --reflect-key-env sk-123", "and not the key"),
        ("--resume ../x", "There is no tuning"),
        ("--resume x --budget 50", "its id alone"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_a_model_is_loaded(cli, tmp_path, line, said):
    (tmp_path / "few.csv").write_text("question,answer\n" + "".join(f"{n % 15} + 0?,{n % 15}\n" for n in range(30)))
    ended = cli(f"tune {line}")
    assert ended.status == 2 and said in ended.err and not (tmp_path / "results").exists()
