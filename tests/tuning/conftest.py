import pytest

from tests.support import scripted_queue
from tests.tuning.doubling import DOUBLING
from toolboard.tuning.plan import Aim, plan_tuning
from toolboard.tuning.tuner import Tuner


@pytest.fixture
def doubling(tmp_path):
    (tmp_path / "doubling.py").write_text(DOUBLING)
    return str(tmp_path / "doubling.py")


@pytest.fixture
def tune(tmp_path, doubling):
    """Tunes a scripted model through the real queue. By default the task is `doubling`."""

    def tune(script, aim=None, mirror=None, wait=True, results=tmp_path / "results", **options):
        queue = scripted_queue(results, scripted=script, mirror=mirror)
        plan = plan_tuning(
            {"model": "org/scripted", "task": doubling, **options}, Aim(**{"budget": 120, **(aim or {})})
        )
        tuner = Tuner.start(plan, queue)
        tuner.queue = queue
        assert not wait or tuner.done.wait(120)
        return tuner

    return tune
