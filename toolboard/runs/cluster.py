"""Spreads runs over a Ray cluster, one worker each. Only this process writes results, so no disk need be shared.

A worker that dies is replaced, and the new one plays only the episodes that are not on disk.
"""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolboard.errors import Cancelled, InputError, ToolboardError, describe
from toolboard.planning.plan import Plan
from toolboard.records import Episode, Timing
from toolboard.runs.choosing import is_undecided, with_strategy
from toolboard.runs.jobs import Job
from toolboard.runs.playing import store
from toolboard.runs.queue import RunQueue
from toolboard.runs.remote import Order, Update, Worker
from toolboard.store.results import Results
from toolboard.store.summary import summarise
from toolboard.tasks.mcp.servers import servers_of

MOST_DEATHS = 3
_CPUS_PER_WORKER = 4


class ClusterQueue(RunQueue):
    """Judges, the playground, runs with MCP servers and whatever needs no model still run here."""

    def __init__(self, results: Results, address: str, linger: float = 0) -> None:
        super().__init__(results, linger=linger)
        try:
            import ray
        except ImportError:
            raise InputError('--ray needs Ray; install it with pip install ".[ray]".') from None
        try:
            local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, ignore_reinit_error=True, **local)
        except Exception as error:
            raise InputError(f"There is no Ray cluster at {address} ({describe(error)}); try --ray local.") from error
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = int(sum(node.get("GPU", 0) for node in nodes))
        cpus = max(1, min(_CPUS_PER_WORKER, int(min((node["CPU"] for node in nodes), default=1)) // 2))
        self._ray = ray
        self._actor = ray.remote(**({"num_gpus": 1, "num_cpus": 0} if gpus else {"num_cpus": cpus}))(Worker)
        self._places = threading.Semaphore(gpus or sum(int(node["CPU"]) // cpus for node in nodes) or 1)

    def _run(self, job: Job) -> None:
        def remotely() -> None:
            try:
                RunQueue._run(self, job)
            finally:
                self._places.release()

        if job.judging or not (job.plan.scored and job.preset):
            return super()._run(job)
        if isinstance(job.plan, Plan) and servers_of(job.plan.task):
            job.notes.append("It was played here and not on the cluster, as its MCP servers and their keys are here.")
            return super()._run(job)
        job.message = "Waiting for a worker"
        while self._awaits_a_choice(job) or not self._places.acquire(timeout=0.2):
            if job.cancel.wait(0.1):
                return self._end_early(job)
        return threading.Thread(target=remotely, daemon=True).start()

    def _awaits_a_choice(self, job: Job) -> bool:
        """Another worker may be choosing a strategy for its model, which it is to keep."""
        return is_undecided(job.plan) and any(
            other is not job and other.status == "loading" and other.preset == job.preset for other in self.jobs
        )

    def _play(self, job: Job, plan: Plan) -> None:
        if not (plan.scored and plan.preset) or servers_of(plan.task):
            return super()._play(job, plan)
        for _ in range(MOST_DEATHS + 1):
            worker = self._actor.remote()
            try:
                return self._follow(job, plan, worker)
            except self._ray.exceptions.RayActorError:
                job.progress.show({}, 0)
                job.notes.append("A worker died, and the run went on in another.")
            finally:
                self._ray.kill(worker)
        raise ToolboardError(f"Its worker died {MOST_DEATHS + 1} times; it may need more memory than the workers have.")

    def _follow(self, job: Job, plan: Plan, worker: Any) -> None:
        folder = job.folder
        assert folder
        stored = folder.info()
        job.progress.mark_played(summarise(folder))
        waiting = [key for key, cell in job.progress.cells.items() if cell in ("waiting", "running", "unscored")]
        if stored.began and stored.choice:  # as when a worker has died since
            plan = with_strategy(plan, stored.choice.strategy)
        order = Order.of(plan, waiting, stored.entrant if stored.began else None, folder.cases())
        self._ask(job, worker.start.remote(replace(order, earlier=self._earlier_choices(plan))))
        latest: list[Update] = []

        def poll() -> Update:
            time.sleep(0.2)
            latest[:] = [self._ask(job, worker.poll.remote())]
            latest[0].unpack(folder)
            return latest[0]

        def episodes() -> Iterator[Episode | Timing]:
            job.report("", "running")
            while True:
                yield from (update := latest[0]).episodes
                if update.error:
                    raise update.error
                if update.done:
                    return
                job.progress.show(update.live, update.tokens)
                poll()

        while (info := poll().info) is None:
            if latest[0].error:
                raise latest[0].error
            job.report(latest[0].message)
        job.notes = list(dict.fromkeys(job.notes + info.notes))
        if info.choice:
            job.plan = plan = replace(with_strategy(plan, info.choice.strategy), choice=info.choice)
        described = info.model_copy(update={"settings": plan.settings, "awaits_grading": bool(plan.grading)})
        store(job, described, episodes(), lambda: latest[0].peak_memory)

    def _ask(self, job: Job, answer: Any) -> Any:
        while not self._ray.wait([answer], timeout=0.2)[0]:
            if job.cancel.is_set():
                raise Cancelled
        if job.cancel.is_set():
            raise Cancelled
        return self._ray.get(answer)


def open_queue(results: Results, ray: str | None, linger: float = 0) -> RunQueue:
    return ClusterQueue(results, ray, linger) if ray else RunQueue(results, linger=linger)
