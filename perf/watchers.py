"""How much 20 clients that follow a run slow it down: `python -m perf.watchers`.

The app has a process of its own. Each client asks the Run tab's own route for news, as often as a browser tab does.
Runs alternate between one client and 20, after one run that loads the model.
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.client import HTTPConnection
from typing import Any

from toolboard.store.results import Results
from toolboard.ui.live import PAUSE_SECONDS

ROUNDS = 3


class Client:
    def __init__(self, port: int, name: str) -> None:
        self._connection, self._name = HTTPConnection("127.0.0.1", port), name

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        data = json.dumps({**body, "session_hash": self._name}) if body else None
        self._connection.request("POST" if body else "GET", path, data, {"Content-Type": "application/json"})
        return json.load(self._connection.getresponse())


def timed_run(port: int, results: Results, clients: int) -> float:
    """Seconds for each token written."""
    config, done = Client(port, "").ask("/config"), threading.Event()
    controls = {each["id"]: each["props"] for each in config["components"]}
    start = next(each for each in config["dependencies"] if each["api_name"] == "start")
    live = next(key for key, props in controls.items() if props.get("elem_id") == "live")
    before = len(results.scan()[0])
    chosen = {"Models": ["smollm2-135m"], "Steps": "4"}
    data = [chosen.get(controls[key].get("label"), controls[key].get("value")) for key in start["inputs"]]

    def follow(client: Client) -> None:
        asking = {"component_id": live, "fn_name": "news", "data": {}}
        while not done.wait(PAUSE_SECONDS):
            if news := client.ask("/gradio_api/component_server/", asking):
                asking["data"] = {"seen": news["marker"]}

    followers = [threading.Thread(target=follow, args=[Client(port, f"{before}-{each}")]) for each in range(clients)]
    for follower in followers:
        follower.start()
    Client(port, f"start-{before}").ask("/gradio_api/queue/join", {"fn_index": start["id"], "data": data})
    while len(runs := results.scan()[0]) == before or not runs[0].complete:
        time.sleep(1)
    done.set()
    for follower in followers:
        follower.join()
    return 1 / (runs[0].summary.tokens_per_second or 1)


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "toolboard", "ui", "--port", str(port), "--results", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
            try:
                assert app.stdout and app.stdout.readline()
                _, *times = (timed_run(port, Results(folder), clients) for clients in (0, *(1, 20) * ROUNDS))
            finally:
                app.terminate()
    ratios = [crowded / alone for alone, crowded in zip(times[::2], times[1::2], strict=True)]
    print(f"20 clients against one: {statistics.median(ratios):.2f} × the time; rounds {[round(r, 2) for r in ratios]}")


if __name__ == "__main__":
    main()
