"""What later releases must keep. Add to these lists; never take from them."""

import inspect
from dataclasses import fields

import pytest
import typer

import toolboard
from tests.support import ROOT
from toolboard.cli import app
from toolboard.records import Settings
from toolboard.tasks.versions import play_version

SIGNATURES = {
    "run": "model task results settings",
    "resume": "run_id results task agent evaluators target",
    "rescore": "run_id results evaluators judge judge_endpoint criteria judge_key_env grader task",
    "evaluate": "target data evaluators name task results summary_evaluators experiment_prefix max_concurrency "
    "num_repetitions description metadata settings",
    "load": "run_id results",
    "parse_reply": "text tools strategy",
    "grade_answer": "answer reference rivals question",
    "read_json_lines": "path",
    "mcp_environment": "config read_state tools files",
    "Environment": "tools read_state close",
    "Draw": "rng difficulty seed index",
    "Task": "name instructions description aliases tools environment cases generate levels examples grade same_call "
    "read_cases output_schema documents tool_timeout max_observation user retrieval",
    "Case": "id question reference state solution expected_steps order_matters difficulty tools rules choices rivals "
    "evidence output metadata answers messages turns user_goal user_facts images thoughts pages",
    "Episode": "case_id trial question output state outcome error failure failure_step scores categories explanations "
    "mark context steps started seconds close_call outputs traceback graded_by has_user images",
    "Score": "value explanation failure close",
    "ToolCall": "name arguments",
    "ToolSpec": "name description parameters",
}
SETTINGS = (
    "model task endpoint precision trust_remote_code strategy agent trace system_prompt shots constrained thinking "
    "temperature max_tokens max_steps split cases limit seed trials concurrency evaluators judge judge_endpoint "
    "criteria output_schema documents retrieval chunk_size chunk_overlap k embedder summariser lists columns grader "
    "mcp mcp_tools mcp_files mcp_state user user_endpoint user_key_env "
    "image_size image_tiles projector "
    "target name sample_seed judge_key_env top_p top_k min_p recommended_sampling example_seed examples"
)
GRADING = "--evaluator --judge --judge-endpoint --criterion --judge-key-env --grader"
BOARD = (
    "-t --task --metric --cases-of --margin --max-memory --max-latency --reference --no-reference --run --min-score "
    "--search --family --size --precision --strategy"
)
PUBLISHING = f"--include-own --private --dry-run --results {BOARD}"
FLAGS = {
    "ui": "-t --task --host --port --share --auth --read-only --browser --no-browser --mirror --ray --results",
    "run": "-m --model --endpoint --precision --strategy --agent --shots --system-prompt --system-text --constrained "
    "--thinking --temperature --max-tokens --max-steps --trust-remote-code -t --task --split --cases --limit --seed "
    "--trials --schema --documents --retrieval --chunk-size --chunk-overlap --k -k --embedder --concurrency --trace "
    "--summariser --mcp --mcp-tool --mcp-files --mcp-state --user --user-endpoint --user-key-env "
    "--image-size --image-tiles --projector "
    "--lists --column --target --name --sample-seed --top-p --top-k --min-p --recommended-sampling "
    "--example-seed --examples "
    f"--ray --verbose -v --json --results {GRADING}",
    "extend": "--limit --ray --verbose -v --json --results",
    "resume": "--all --ray --verbose -v --json --results",
    "rescore": f"{GRADING} --json --results",
    "episodes": "--as-stored --close-calls --json --results",
    "tasks": "--cases --schema --split --limit --seed --json --column --lists --documents --grader --judge --evaluator "
    "--log --retrieval",
    "models": "--json",
    "mcp": "--mcp-tool --mcp-files --json",
    "doctor": "--json",
    "board": f"{BOARD} --json --results",
    "compare": "--metric --json --results",
    "gate": "--baseline --min-score --metric --junit --json --results",
    "export": f"--out --format --include-classic --include-held-out --results {BOARD}",
    "publish space": f"--runnable --read-only --hardware --bucket --dataset {PUBLISHING}",
    "publish static": PUBLISHING,
    "publish langsmith": "--results",
}
FLAGS["tune"] = " ".join(set(FLAGS["run"].split()) - {"--ray", "--verbose", "-v"})
FLAGS["tune"] += " --budget --metric --reflect --reflect-endpoint --reflect-key-env --resume"
VERSIONS = {
    "chart-qa": "e5ec475faeb7",
    "slides-qa": "c5f164aecf21",
    "chat-extraction": "a08fdd55da85",
    "docs-qa": "04cdf28407f1",
    "email-extraction": "73613eb005d8",
    "guardrails": "d77006d709b0",
    "multiverse-math": "092f8a27f849",
    "relational-data": "f7790d18bf9c",
    "report-qa": "b22fe7ca4ddc",
    "typewriter-1": "90356d57faef",
    "typewriter-26": "5a96f38ce00b",
    "support-desk": "eee0fa4ae4c9",
    "bfcl": "da6ab1a0779e",
    "bfcl-multi-turn": "5c1d1161b215",
    "qa": "0e3795086334",
}
"""A change here parts old results from new ones on the board. Make it on purpose, and then run `make reference`."""


def test_the_public_names():
    others = {"registry", "Run", "InputError", "ToolboardError"}
    assert set(toolboard.__all__) == SIGNATURES.keys() | others
    assert all(hasattr(toolboard.Run, name) for name in ("id", "status", "metrics", "episodes", "to_pandas"))
    assert {"calls", "final", "error"} <= {field.name for field in fields(toolboard.parse_reply(""))}
    assert set(Settings.model_fields) == set(SETTINGS.split())


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_public_arguments(name):
    assert list(inspect.signature(getattr(toolboard, name)).parameters) == SIGNATURES[name].split()


@pytest.mark.parametrize("name", FLAGS)
def test_the_commands_and_their_flags_which_the_manual_lists(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")}
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    assert flags == set(FLAGS[name].split())
    assert [
        each.name
        for each in command.params
        if each.opts[0] in flags and not any(flag in manual for flag in (*each.opts, *each.secondary_opts))
    ] == []


def test_the_versions_of_the_tasks():
    assert {name: play_version(task) for name, task in toolboard.registry.items()} == VERSIONS
