"""The official client, against a stand-in that holds to LangSmith's documented rules."""

import email
import json
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from langsmith import utils

from tests.server import Loopback
from tests.support import in_turn, play, solver
from toolboard import InputError, ToolboardError, registry
from toolboard.sharing.langsmith import publish_langsmith
from toolboard.store.run import Run


class LangSmith(Loopback):
    def __init__(self):
        self.stored = {kind: [] for kind in ("datasets", "examples", "sessions", "runs", "feedback")}
        self.refuses_traces = False

    def answer(self, request):
        address = urlsplit(request.path)
        kind, query = address.path.split("/")[-1], parse_qs(address.query)
        if kind == "info":
            return 200, {"version": "0.12.0", "instance_flags": {"dataset_examples_multipart_enabled": True}}
        if request.headers.get("x-api-key") != "test-key":
            return 401, {}
        if request.command == "GET":
            fields = {"name": "name", "dataset": "dataset_id", "run": "run_id"}
            rows = [
                row
                for row in self.stored[kind]
                if all(row[field] in query[key] for key, field in fields.items() if key in query)
            ]
            return 200, rows[int(query.get("offset", [0])[0]) :][: min(100, int(query["limit"][0]))]
        if kind == "examples":
            return self.add_examples(address.path.split("/")[-2], request)
        row = json.loads(request.body)
        if kind == "batch":
            return self.add_traces(row["post"])
        if kind == "feedback":
            known = any(each["id"] == row["run_id"] for each in self.stored["runs"])
            if not known or "session_id" not in row:
                return 422, {}
        elif any(each["name"] == row["name"] for each in self.stored[kind]):
            return 409, {}
        return 200, self.add(kind, row)

    def add(self, kind, row):
        now = datetime.now(UTC).isoformat()
        made = {"id": str(uuid.uuid4()), "tenant_id": str(uuid.uuid4()), "created_at": now, "start_time": now}
        self.stored[kind].append({"trace_id": None, **made, **{key: row[key] for key in row if row[key] is not None}})
        return self.stored[kind][-1]

    def add_examples(self, dataset, request):
        message = email.message_from_bytes(
            f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body
        )
        parts = {
            part.get_param("name", header="content-disposition"): json.loads(part.get_payload(decode=True))
            for part in message.get_payload()
        }
        ids = [name for name in parts if "." not in name]
        for key in ids:
            self.add(
                "examples",
                {"id": key, "dataset_id": dataset, **{side: parts[f"{key}.{side}"] for side in ("inputs", "outputs")}},
            )
        return 200, {"count": len(ids), "example_ids": ids}

    def add_traces(self, spans):
        for span in spans:
            age = datetime.now(UTC) - datetime.fromisoformat(span["start_time"])
            placed = span["dotted_order"].endswith(span["id"]) and span["trace_id"] in span["dotted_order"]
            if self.refuses_traces or abs(age) > timedelta(hours=24) or not placed:
                return 422, {"error": "refused"}
        self.stored["runs"] += spans
        return 202, {}

    def counts(self):
        return [len(rows) for rows in self.stored.values()]


@pytest.fixture
def langsmith(monkeypatch):
    with LangSmith() as stand_in:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", stand_in.url)
        monkeypatch.setenv("LANGSMITH_API_KEY", "test-key")
        utils.get_env_var.cache_clear()
        yield stand_in
    utils.get_env_var.cache_clear()


@pytest.fixture
def old_run(tmp_path):
    run = play(tmp_path, solver(registry["typewriter-1"].cases), "typewriter-1", limit=2)
    for episode in run.episodes():
        run.folder.append(episode.model_copy(update={"started": 10**9}))
    return Run.open(run.folder)


def test_an_old_run_uploads_whole_and_a_second_upload_adds_nothing(langsmith, old_run):
    spans = sum(1 + len(each.steps) + len(each.calls) for each in old_run.episodes())
    for _ in range(2):
        publish_langsmith(old_run)
        assert langsmith.counts() == [1, 2, 1, spans, 2 * len(old_run.metrics)]
    about = langsmith.stored["sessions"][0]["extra"]["metadata"]
    assert (about["model"], about["task"], about["date"]) == (
        "org/scripted",
        "typewriter-1",
        old_run.info.created.isoformat(),
    )
    linked = {span.get("reference_example_id") for span in langsmith.stored["runs"]} - {None}
    assert linked == {example["id"] for example in langsmith.stored["examples"]}


def test_a_failed_upload_is_an_error_and_can_be_finished(langsmith, old_run):
    langsmith.refuses_traces = True
    with pytest.raises(ToolboardError, match="run it again"):
        publish_langsmith(old_run)
    langsmith.refuses_traces = False
    publish_langsmith(old_run)
    assert langsmith.counts()[:3] == [1, 2, 1]
    assert len(langsmith.stored["feedback"]) == 2 * len(old_run.metrics)


def test_a_dataset_is_read_with_all_its_pages(langsmith, tmp_path):
    dataset = langsmith.add("datasets", {"name": "team/quiz"})
    for number in range(230):
        langsmith.add(
            "examples", {"dataset_id": dataset["id"], "inputs": {"q": f"{number}?"}, "outputs": {"a": number}}
        )
    run = play(tmp_path, in_turn("7"), "qa", cases="langsmith:team/quiz")
    assert run.metrics["correct"] == 1 / 230
    with pytest.raises(InputError, match="no dataset called 'other'"):
        play(tmp_path, in_turn("7"), "qa", cases="langsmith:other")
