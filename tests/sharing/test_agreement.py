"""The app, the terminal and each export say the same."""

import contextlib
import csv
import io
import json
import random
import shlex

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support import play, scripted_queue, solver
from toolboard import InputError, registry
from toolboard.analysis.decision import decide
from toolboard.analysis.query import OPTIONS, Query
from toolboard.cli import main
from toolboard.sharing.export import export
from toolboard.sharing.opening import read_view
from toolboard.sharing.space import Space, write_space
from toolboard.store.results import Results
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.page import build_page
from toolboard.views.markup import escape

TASKS = ["multiverse-math", "relational-data"]
SERVER = "http://gpu.example:8000/v1"
ENTRANTS = [
    {"model": "/srv/a/final", "endpoint": SERVER},
    {"model": "/srv/b/final", "endpoint": SERVER},
    {"model": "org/small", "precision": "fp32"},
    {"model": "org/small", "precision": "nf4"},
    {"model": "org/large", "strategy": "native"},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("results"), random.Random(0)
    for entrant, skill, hardware in zip(ENTRANTS, (1, 0.2, 0.9, 0.6, 0.95), "aaaab", strict=True):
        for task in TASKS:
            cases = registry[task].cases
            wrong = {case.id for case in cases if rng.random() > skill}
            run = play(folder, solver(cases, fails=lambda case, wrong=wrong: case.id in wrong), task)
            memory = None if "endpoint" in entrant else rng.randint(10**9, 8 * 10**9)
            changes = {"entrant": run.info.entrant.model_copy(update=entrant), "peak_memory": memory}
            run.folder.write_info(run.info.model_copy(update=changes | {"hardware": hardware}))
    return folder


@pytest.fixture(scope="module")
def app(folder):
    context = Context(scripted_queue(folder), Access("owner"), {})
    context.models = []
    events = build_page(context).fns.values()
    draw = next(
        each.fn
        for each in events
        if each.fn and each.fn.__qualname__ == "build.<locals>.draw" and "board" in each.fn.__module__
    )

    def show(query):
        runs = [run for run in context.scan()[0] if run.id in query.runs]
        values = [getattr(query, name) for name in OPTIONS if name != "runs"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(context, "board_runs", lambda *_: runs)
            patch.setattr("toolboard.ui.board_tab.visitor", lambda request: "")
            return draw(None, [], *values, False)[0]

    return show


@pytest.fixture(scope="module", autouse=True)
def without_transcripts():
    """They take most of an export's time, and have tests of their own."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("export", "static_page"):
            patch.setattr(f"toolboard.sharing.{module}.redacted_episodes", lambda run: [])
        yield


def terminal(folder, command, *more):
    with contextlib.redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as ended:
        main([*shlex.split(command)[1:], "--results", str(folder), *map(str, more)])
    assert ended.value.code == 0
    return out.getvalue()


QUERIES = st.fixed_dictionaries(
    {},
    optional={
        "tasks": st.lists(st.sampled_from(TASKS), max_size=1),
        "search": st.sampled_from(["gpu.example", "small"]),
        "strategies": st.just(["react"]),
        "margin": st.sampled_from([0, 30, 60]),
        "min_score": st.sampled_from([0.3, 0.9]),
        "max_memory": st.sampled_from([3.5, 6]),
        "max_latency": st.just(30),
    },
)


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True, phases=[Phase.generate])
@given(options=QUERIES, dropped=st.sets(st.integers(0, 9), max_size=3))
def test_every_rendering_agrees(folder, app, options, dropped):
    runs = Results(folder).scan()[0]
    query = Query.of(**options, runs=[run.id for place, run in enumerate(runs) if place not in dropped])
    decision, out = decide(runs, query), folder / ".out"
    assert decision.sentence in terminal(folder, decision.command)
    assert escape(decision.sentence) in app(query)
    rows = [json.loads(line) for line in terminal(folder, decision.command, "--json").splitlines()]
    for form in ("json", "csv", "html"):
        terminal(folder, query.command().replace(" board", " export", 1), "--out", out / f"b.{form}")
    exported, page = json.loads((out / "b.json").read_text()), (out / "b.html").read_text()
    sheet = list(csv.DictReader((out / "b.csv").read_text(encoding="utf-8-sig").splitlines()))

    def standings(records):
        return [(each["rank"], each["overall"], each["recommended"], bool(each["left_out"])) for each in records]

    assert standings(exported["board"]) == standings(rows)
    assert exported["verdict"]["outcome"] == decision.verdict.outcome
    assert len(exported["verdict"]["left_out"]) == len(decision.left_out)
    sentence = exported["verdict"]["sentence"]
    assert sentence == decision.sentence or "final" in sentence
    assert [(each["recommended"], each["verdict"]) for each in sheet] == [
        (str(each["recommended"]), sentence) for each in rows
    ]
    assert escape(sentence) in page
    assert [secret for secret in ("gpu.example", "/srv/") if secret in page + json.dumps(exported) + str(sheet)] == []


def test_redaction_merges_no_entrants_in_public_or_on_a_space(folder, tmp_path):
    runs, query = Results(folder).scan()[0], Query(margin=40, max_latency=30)
    write_space(Space("me/board", "read-only", query=query), runs, tmp_path / "space")
    published = tmp_path / "space" / "results"
    assert read_view(published) == query
    boards = [runs, Results(published).scan()[0], Context(scripted_queue(folder), Access("public"), {}).scan()[0]]
    mine, *others = ([(row["overall"], row["recommended"]) for row in decide(each, query).records()] for each in boards)
    assert "final · gpu.example:8000 · a" in [row["entrant"] for row in decide(runs).records()]
    assert (len(mine), others) == (5, [mine, mine])
    with pytest.raises(InputError, match="not published"):
        write_space(Space("me/board", "read-only", query=Query(search="gpu.example")), runs, tmp_path / "other")


def test_a_search_for_a_server_s_address_exports_its_entrants(folder, tmp_path):
    export(Results(folder).scan()[0], "json", tmp_path / "b.json", Query(search="gpu.example"))
    exported = json.loads((tmp_path / "b.json").read_text())
    assert (len(exported["board"]), "--search '[private]'" in exported["verdict"]["command"]) == (2, True)
