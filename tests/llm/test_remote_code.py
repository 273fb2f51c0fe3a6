import json

import pytest

from tests.llm.tiny import save_tiny
from toolboard import InputError
from toolboard.llm.loading import load_local
from toolboard.llm.presets import Preset

CODE = """
from transformers import LlamaConfig, LlamaForCausalLM
open({marker!r}, "w").close()
class OwnConfig(LlamaConfig):
    model_type = {kind!r}
class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "architecture", "needed"),
    [("llama", "LlamaForCausalLM", False), ("own", "OwnModel", True)],
)
def test_a_repo_s_code_runs_only_if_it_is_needed_and_after_it_is_named(
    tmp_path, tokenizer, monkeypatch, kind, architecture, needed
):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, marker, named = tmp_path / "model", tmp_path / "ran", []
    preset = Preset(model=save_tiny(folder, tokenizer))
    (folder / "own.py").write_text(CODE.format(marker=str(marker), kind=kind))
    own = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": kind, "architectures": [architecture], "auto_map": own}
    (folder / "config.json").write_text(json.dumps(config))
    if needed:
        with pytest.raises(InputError, match="--trust-remote-code"):
            load_local(preset, False, id)

    model = load_local(preset, True, lambda message: named.append(message) if not marker.exists() else None)
    note = f"{folder} runs its authors' own code."
    assert marker.exists() == (note in named) == (note in model.prepare(False)) == needed
    model.close()
