"""`toolboard doctor`, on machines that are imitated."""

import sys
from importlib import metadata
from types import SimpleNamespace

import pytest

from tests.server import Loopback
from tests.support import free_port

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="its programs are shell scripts")]
A_GPU = "echo 'NVIDIA GeForce RTX 4070, 535.10'"


class Hub(Loopback):
    status = 200

    def answer(self, request):
        return self.status, {"id": "org/model"}


@pytest.fixture(scope="module")
def hub():
    with Hub() as hub:
        yield hub


@pytest.fixture
def machine(cli, hub, tmp_path, monkeypatch):
    """With no GPU, no bf16 arithmetic and no programs, but a Hub that answers."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.cpu.get_capabilities", dict)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "models"))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def findings():
        ended = cli("doctor --json")
        assert not ended.status
        assert all(row["remedy"] for row in ended.rows if row["status"] != "ok")
        return {row["check"]: SimpleNamespace(**row) for row in ended.rows}

    return SimpleNamespace(install=install, findings=findings)


def test_everything_is_reported_and_nothing_is_made(machine, cli, tmp_path):
    found = machine.findings()
    assert {"device", "memory", "disk for models", "disk for results", "llama-server", "hub", "extra ray"} <= set(found)
    assert (found["device"].status, found["hub"].status, found["llama-server"].status) == ("ok", "ok", "note")
    assert "precision" not in found
    text = cli("doctor").out
    assert "because no NVIDIA GPU was found" in text
    assert found["llama-server"].remedy in text
    assert "hf_made_up" not in text
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("script", "cuda", "visible", "cause", "remedy"),
    [
        (A_GPU, None, None, "without CUDA, and the NVIDIA GeForce RTX 4070 stands idle", "--index-url"),
        (A_GPU, "13.0", None, "CUDA 13.0, cannot use the NVIDIA GeForce RTX 4070 with driver 535.10", "Update the"),
        (A_GPU, "13.0", "", "CUDA_VISIBLE_DEVICES is ''", "Unset"),
        ("exit 9", "13.0", None, "nvidia-smi reaches no GPU", "install its driver"),
    ],
)
def test_an_idle_gpu_is_a_problem_with_a_cause(machine, monkeypatch, script, cuda, visible, cause, remedy):
    machine.install("nvidia-smi", script)
    monkeypatch.setattr("torch.version.cuda", cuda)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    device = machine.findings()["device"]
    assert (device.status, cause in device.found, remedy in device.remedy) == ("problem", True, True)


def test_a_gpu_that_is_used_is_named_and_needs_no_advice_on_bf16(machine, monkeypatch):
    for name, value in {
        "is_available": True,
        "device_count": 1,
        "get_device_name": "L4",
        "is_bf16_supported": True,
    }.items():
        monkeypatch.setattr(f"torch.cuda.{name}", lambda value=value, **_: value)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda gpu: (23 * 10**9, 24 * 10**9))
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})
    found = machine.findings()
    assert found["device"].found == "Models run on the GPU (1 × L4), through CUDA."
    assert "23.0 GB on the GPU" in found["memory"].found
    assert "precision" not in found


def test_a_machine_that_is_short_of_everything(machine, monkeypatch, tmp_path):
    machine.install("llama-server", "echo 'libggml.so: cannot open' >&2; exit 127")
    monkeypatch.setattr("toolboard.llm.hardware.free_ram", lambda: 4 * 10**8)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=10**9))
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path / "llama-server" / "results"))
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{free_port()}")
    problems = {name: each.found for name, each in machine.findings().items() if each.status == "problem"}
    assert "No preset fits" in problems["memory"]
    assert "1.0 GB is free" in problems["disk for models"]
    assert "cannot be written (Not a directory)" in problems["disk for results"]
    assert "libggml.so: cannot open" in problems["llama-server"]
    assert "127.0.0.1 cannot be reached" in problems["hub"]


def test_the_hub_s_refusal_and_offline_mode_are_told_apart(machine, hub, monkeypatch):
    monkeypatch.setattr(hub, "status", 401)
    assert "hf auth login" in machine.findings()["hub"].remedy
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "Offline mode is on" in machine.findings()["hub"].found


def test_llama_server_s_version_is_given_and_a_wrong_path_is_a_problem(machine, monkeypatch):
    machine.install("llama-server", "echo 'found no devices'; echo 'version: 7001 (abc)' >&2")
    assert "(version: 7001 (abc)) will run GGUF files" in machine.findings()["llama-server"].found
    monkeypatch.setenv("TOOLBOARD_LLAMA_SERVER", "absent")
    assert machine.findings()["llama-server"].status == "problem"


def test_the_extras_are_read_from_the_package(machine, monkeypatch, tmp_path):
    extras = {"here": "pytest>=1", "old": "pytest<1", "absent": "not-installed-here<2,>=1"}
    lines = ["Name: toolboard", "Requires-Dist: neither-installed; python_version > '3'"]
    for extra, requirement in extras.items():
        lines += [f"Provides-Extra: {extra}", f"Requires-Dist: {requirement}; extra == '{extra}'"]
    (tmp_path / "METADATA").write_text("\n".join(lines))
    real = metadata.distribution
    monkeypatch.setattr(
        metadata,
        "distribution",
        lambda name: metadata.PathDistribution(tmp_path) if name == "toolboard" else real(name),
    )
    found = machine.findings()
    assert [found[f"extra {extra}"].status for extra in extras] == ["ok", "problem", "note"]
    assert found["extra absent"].remedy == 'To use it, run `pip install "not-installed-here<2,>=1"`.'
