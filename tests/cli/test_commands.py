from xml.etree import ElementTree

import pytest

from tests.support import TINY, solver
from toolboard import registry

CASES = registry["multiverse-math"].cases


@pytest.fixture
def pair(cli, server):
    """Two runs: all 20 right, and 12."""
    server.scripts = {"good": solver(CASES), "poor": solver(CASES, fails=lambda case: int(case.id) <= 8)}
    return [row["run_id"] for row in cli(f"run -m good -m poor --endpoint {server.url} -t multiverse-math --json").rows]


@pytest.mark.slow
def test_a_real_model_runs_with_its_live_log(cli):
    done = cli(f"run -m {TINY} -t multiverse-math --limit 2 --max-steps 2 --precision fp32 --json --verbose")
    [row] = done.rows
    assert row.items() >= {"model": TINY, "task": "multiverse-math", "status": "complete", "episodes": 2}.items()
    assert (done.status, row["seconds"] > 0, row["peak_memory"] > 0, "correct" in row["metrics"]) == (
        0,
        True,
        True,
        True,
    )
    assert all(label in done.err for label in ("Thought:", "Action:", "Observation:"))
    episode = cli(f"episodes {row['run_id']}").rows[0]
    assert episode.keys() >= {"case_id", "question", "output", "state", "outcome", "failure", "scores", "steps"}
    assert episode["steps"][0]["calls"][0].keys() >= {"name", "arguments", "observation"}
    assert (
        episode["steps"][1]["prompt_tokens"]
        > episode["steps"][1]["cached_tokens"]
        >= episode["steps"][0]["prompt_tokens"]
    )


@pytest.mark.slow
def test_a_real_model_that_is_constrained_makes_no_faulty_call(cli):
    rows = cli(
        f"run -m {TINY} -t typewriter-1 --strategy react --strategy native --strategy langchain --constrained "
        "--shots 1 --limit 2 --max-steps 1 --max-tokens 40 --json"
    ).rows
    steps = [step for row in rows for episode in cli(f"episodes {row['run_id']}").rows for step in episode["steps"]]
    assert [row["status"] for row in rows] == ["complete"] * 3
    assert {step["fault"] for step in steps} <= {None, "cut_off"}
    assert any(step["calls"] for step in steps)


def test_compare(cli, pair):
    [row] = cli(f"compare {pair[1]} {pair[0]} --json").rows
    assert (row["difference"], row["p_value"], row["cases"]) == pytest.approx((-0.4, 2 / 2**8, 20))
    assert row["interval"][0] < -0.4 < row["interval"][1] < 0
    assert "by 40 points (95%: " in cli(f"compare {pair[0]} {pair[1]}").out


def test_the_board_ranks_and_gives_a_verdict(cli, pair):
    rows = cli("board --json").rows
    assert [(row["model"], row["rank"], row["overall"], row["recommended"]) for row in rows] == [
        ("good", [1, 1], 1, True),
        ("poor", [2, 2], 0.6, False),
    ]
    assert "60% (39% to 78%)" in cli("board").out


def test_a_run_of_several_entrants_ends_in_the_verdict_among_them(cli, pair, server):
    server.scripts |= {"fair": solver(CASES, fails=lambda case: int(case.id) <= 2), "bad": solver(CASES, fails=bool)}
    done = cli(f"run -m fair -m bad --endpoint {server.url} -t multiverse-math")
    runs = [f"--run {line.split()[0]}" for line in done.out.splitlines() if " episodes in " in line]
    assert done.out.endswith(cli(f"board {' '.join(runs)}").out)
    assert "Ship fair" in done.out
    in_json = cli(f"run -m fair -m bad --endpoint {server.url} -t multiverse-math --json")
    assert (len(in_json.rows), "Ship fair" in in_json.err) == (2, True)
    assert "Rank" not in cli(f"run -m fair --endpoint {server.url} -t multiverse-math -t typewriter-1 --limit 2").out


def test_runs_with_no_answer_key_end_in_no_verdict(cli, server, tmp_path):
    server.scripts |= dict.fromkeys(["fair", "bad"], solver(CASES, fails=bool))
    (tmp_path / "asked.csv").write_text(f'question\n"{CASES[0].question}"')
    (tmp_path / "mine.py").write_text("def short(outputs):\n    return True")
    done = cli(f"run -m fair -m bad --endpoint {server.url} --cases asked.csv --evaluator mine.py:short")
    assert (done.status, done.out.count("complete"), "No entrant" in done.out) == (0, 2, False)


def test_the_gate(cli, pair, tmp_path):
    good, poor = pair
    assert cli(f"gate {good} --baseline {poor}").status == cli(f"gate {poor} --min-score 0.6").status == 0
    assert cli(f"gate {poor} --baseline {poor} --min-score 0.61").status == 1
    failed = cli(f"gate {poor} --baseline {good} --json --junit gate.xml")
    assert (failed.status, failed.rows[0]["regressed"]) == (1, list("12345678"))
    assert ElementTree.parse(tmp_path / "gate.xml").getroot().get("failures") == "1"
    (tmp_path / "results" / good / "episodes.jsonl").unlink()
    assert cli(f"gate {good} --baseline {poor}").status == 1


def test_rescore_and_resume(cli, pair, tmp_path):
    (tmp_path / "mine.py").write_text("def brief(outputs):\n    return len(outputs['output']) < 99")
    assert cli(f"rescore {pair[0]} --evaluator mine.py:brief --json").rows[0]["metrics"]["brief"] == 1
    assert cli("board --metric brief --json").rows[0]["overall"] == 1
    (tmp_path / "results" / pair[1] / "episodes.jsonl").unlink()
    assert cli(f"resume {pair[1]} --json").rows[0]["metrics"]["correct"] == 0.6


def test_printed_cases_can_be_read_back(cli, tmp_path):
    for name in ("multiverse-math", "typewriter-1", "relational-data", "email-extraction", "guardrails", "docs-qa"):
        printed = cli(f"tasks {name} --json")
        (tmp_path / "cases.jsonl").write_text(printed.out)
        assert cli(f"tasks {name} --cases cases.jsonl --json").rows == printed.rows


def test_the_listings(cli):
    assert [row["name"] for row in cli("tasks --json").rows] == list(registry)
    assert "type_letter(letter)" in cli("tasks typewriter-1").out
    assert cli("models --json").rows[0]["model"] == TINY


def test_a_reply_cannot_drive_the_terminal(cli, server):
    server.script = lambda messages: "Final Answer: [red]x[/oops] \x1b[2J"
    done = cli(f"run -m m --endpoint {server.url} -t typewriter-1 --limit 1 -v")
    assert "[red]x[/oops] \\x1b[2J" in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run -m smollm2-135m -t multiverse", "did you mean multiverse-math"),
        ("run -t multiverse-math", "at least one model"),
        ("run -m ./nowhere -t multiverse-math", "no model folder"),
        ("run -m smollm2-135m -t qa", "a file of them with --cases"),
        ("run -m smollm2-135m -t qa --cases absent.csv", "absent.csv"),
        ("run -m smollm2-135m -t typewriter-1 --limit 0", "limit"),
        ("run -m smollm2-135m -t typewriter-1 --precision int3", "precision"),
        ("run -m smollm2-135m -t docs-qa --split generated", "no generator"),
        ("resume nothing", "no run 'nothing'"),
        ("export --format pdf --out x", "no format"),
        ("ui --auth name", "USER:PASSWORD"),
    ],
)
def test_bad_input_gets_one_sentence_and_status_2(cli, line, message):
    done = cli(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_a_port_in_use_is_explained(cli, server):
    done = cli(f"ui --port {server.url.rpartition(':')[2]}")
    assert (done.status, "address already in use" in done.err) == (2, True)


def test_close_calls_are_counted_and_can_be_listed_alone(cli, tmp_path):
    (tmp_path / "log.csv").write_text("question,expected,output\nIs it wet?,yes,Yes\nIs it hot?,yes,It is summer")
    said = cli("run --cases log.csv --grader rules").out
    command = said.partition("The grader was unsure of 1. To check: toolboard ")[2]
    assert [row["question"] for row in cli(command).rows] == ["Is it hot?"]
