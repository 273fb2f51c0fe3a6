import pytest
from transformers import AutoTokenizer

from tests.support import TINY
from toolboard.llm.loading import load_local
from toolboard.llm.presets import Preset


@pytest.fixture(scope="module")
def real_model():
    model = load_local(Preset(model=TINY, precision="fp32"), False, lambda message: None)
    yield model
    model.close()


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(TINY)
