"""What changes a task's play version, and what a case is shown."""

import itertools

import pytest

from tests.support import in_turn, play
from toolboard import Case, Environment, Task, registry
from toolboard.tasks.registry import find_tasks
from toolboard.tasks.versions import grading_version, play_version

FILES = {
    "mine.py": """
from toolboard import *
from shelf import STOCK, close_enough
import lib.prices

TOOLS, RATES = [], {}
RATES["tax"] = 1

def register(tool):
    TOOLS.append(tool)

def count(item: str) -> int:
    "Counts."
    from lazy import OFFSET
    return STOCK[item] * RATES["tax"] + OFFSET + lib.prices.PRICE

def make(step):
    def add(number: int) -> int:
        return number + step
    return add

register(count)
CASES = []
for item in STOCK:
    CASES.append(Case(question=item, reference=10))

def grade(case, episode):
    return close_enough(episode.output, "20")

task = Task(name="mine", description="one", tools=[*TOOLS, make(5)], cases=CASES, grade=grade)
""",
    "shelf.py": "from deep import LAMPS\nSTOCK = {'lamp': LAMPS}\ndef close_enough(a, b):\n    return a == b\n",
    "deep.py": "LAMPS = 3",
    "lazy.py": "OFFSET = 4",
    "lib/prices.py": "PRICE = 6",
}


def load(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    [task] = find_tasks(str(folder / "mine.py")).values()
    return task


@pytest.mark.parametrize(
    ("old", "new", "plays", "grades"),
    [
        ("LAMPS = 3", "LAMPS = 9", True, False),
        ("OFFSET = 4", "OFFSET = 9", True, False),
        ("PRICE = 6", "PRICE = 9", True, False),
        ('"tax"] = 1', '"tax"] = 9', True, False),
        ("make(5)", "make(9)", True, False),
        ("Counts.", "Tells.", True, False),
        ("a == b", "a != b", False, True),
        ('"20"', '"29"', False, True),
        ("reference=10", "reference=19", False, False),
        ('"one"', '"two"', False, False),
        ("def make(step):", "def make(\n    step,\n):  # a note", False, False),
    ],
)
def test_an_edit_changes_the_version_that_it_bears_on(tmp_path, old, new, plays, grades):
    before, after = (
        (play_version(task), grading_version(task)) for task in map(load, [tmp_path] * 2, ["", old], ["", new])
    )
    assert (before[0] != after[0]) == plays
    assert before[1] != after[1] or not grades


@pytest.mark.parametrize(
    ("edited", "text", "plays"),
    [
        ("orders.csv", "a,2\n", True),
        ("orders.csv", "a,1\r\n", False),
        ("data/prices.json", "2", True),
        ("questions.csv", "b", False),
        ("calls.jsonl", "1", False),
    ],
)
def test_a_data_file_that_the_tools_name_is_part_of_the_version(tmp_path, edited, text, plays):
    (tmp_path / "data").mkdir()
    for name in ("orders.csv", "data/prices.json", "questions.csv", "calls.jsonl"):
        (tmp_path / name).write_text("a,1\n")
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom toolboard import *\nHERE = Path(__file__).parent\n"
        "def look() -> str:\n    'Looks.'\n    (HERE / 'calls.jsonl').touch()\n"
        "    return (HERE / 'orders.csv').read_text() + (HERE / 'data/prices.json').read_text()\n"
        "task = Task(name='mine', tools=[look], cases=[Case(question=(HERE / 'questions.csv').read_text())])"
    )

    def version():
        return play_version(*find_tasks(str(tmp_path / "mine.py")).values())

    before = version()
    (tmp_path / edited).write_bytes(text.encode())
    assert (version() != before) == plays


@pytest.mark.parametrize("writing", ["FILE.open('a').close()", "FILE.write_text('b')", "open(FILE, mode='w').close()"])
def test_a_file_that_the_tools_write_is_no_part_of_the_version(tmp_path, writing):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom toolboard import *\nFILE = Path(__file__).with_name('bookings.csv')\n"
        f"def book() -> None:\n    'Books.'\n    {writing}\n"
        "task = Task(name='mine', tools=[book], cases=[Case(question='q')])"
    )
    [task] = find_tasks(str(tmp_path / "mine.py")).values()
    task.tools[0]()
    assert play_version(*find_tasks(str(tmp_path / "mine.py")).values()) == play_version(task)


def test_a_task_runs_with_its_own_modules_as_they_are_now(tmp_path):
    counts = [
        load(tmp_path / folder, "LAMPS = 3", f"LAMPS = {lamps}").tools[0]("lamp")
        for folder, lamps in (("a", 1), ("a", 2), ("b", 3), ("a", 2))
    ]
    assert counts == [11, 12, 13, 12]


def test_an_environment_may_read_its_case(tmp_path):
    def environment(case):
        start = case.metadata["start"]
        return Environment([], lambda: start + 1)

    (file := tmp_path / "cases.jsonl").write_text('{"question": "q", "state": 3, "metadata": {"start": 2}}')
    cases = [Case(question="q", state=3, metadata={"start": 2})]
    for task, options in (
        (Task(name="t", environment=environment, cases=cases), {}),
        (Task(name="t", environment=environment), {"cases": file}),
    ):
        assert play(tmp_path / "r", in_turn("done"), task, **options).metrics["correct"] == 1


def test_a_case_s_prompt_does_not_depend_on_the_other_cases_and_never_holds_its_own_solution(tmp_path):
    example = registry["typewriter-1"].worked_examples(1)[0].question
    prompts = []
    for words in (["zzz"], ["zzz", example]):
        (file := tmp_path / "words.csv").write_text("question,state\n" + "".join(f"{word},{word}\n" for word in words))
        prompts += [
            each.prompts[0]
            for each in play(tmp_path / "r", in_turn("Final Answer: x"), "typewriter-1", cases=file).episodes()
        ]
    assert prompts[0] == prompts[1]
    assert [prompt.count("Thought: Left to type: []") for prompt in prompts] == [3, 3, 3]
    assert f"Final Answer: {example}\n" not in prompts[2]


def test_typewriter_s_fresh_seeds_repeat_no_word():
    task = registry["typewriter-1"]
    seeds = [
        {case.question for case in itertools.islice(task.generated_cases(seed), 200)} for seed in (0, 1, 2, 1234567)
    ]
    assert len(set().union(*seeds[1:])) == 600
    assert seeds[0].isdisjoint(set().union(*seeds[1:]))
