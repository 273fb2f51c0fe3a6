import httpx
import pytest

from toolboard.ui.access import Access


@pytest.fixture
def idle_gpu(monkeypatch):
    """Beside a CPU with bf16 arithmetic."""
    why = "the RTX 4070 stands idle", "Run `pip install torch`."
    for accelerator in ("torch.cuda", "torch.backends.mps"):
        monkeypatch.setattr(f"{accelerator}.is_available", lambda: False)
    for name in ("_why_not_cuda", "_why_not_mps"):
        monkeypatch.setattr(f"toolboard.llm.device_choice.{name}", lambda: why)
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})


def sent_by(opened):
    return httpx.get(opened.url.rstrip("/") + "/config").text


def test_the_owner_is_told_the_device_why_and_that_bf16_is_faster(idle_gpu, app):
    sent = sent_by(app())
    assert "because the RTX 4070 stands idle. Run <code>pip install torch</code>." in sent
    assert "bf16 should be faster" in sent


def test_none_of_it_is_sent_to_a_visitor(idle_gpu, app):
    sent = sent_by(app(access=Access("public")))
    assert "smollm2-360m" in sent
    assert not any(words in sent for words in ("RTX 4070", "Models run on", "bf16 should be faster"))
