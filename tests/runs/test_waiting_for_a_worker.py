"""The queue of a cluster whose workers are all taken. It needs no Ray."""

import threading

from tests.support import wait_for
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.cluster import ClusterQueue
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results


class Full(ClusterQueue):
    def __init__(self, results):
        RunQueue.__init__(self, results)
        self._places = threading.Semaphore(0)


def test_stop_ends_a_run_that_waits_for_a_worker(tmp_path):
    queue = Full(Results(tmp_path))
    [job] = queue.submit(plan_sweep({"model": "org/m", "task": "typewriter-1", "limit": 1}))
    wait_for(lambda: job.message == "Waiting for a worker")
    queue.stop([job])
    wait_for(job.done.is_set)
    assert job.status == "stopped"
