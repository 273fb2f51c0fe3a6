"""What has been downloaded works without a network."""

import hashlib

import pytest
from huggingface_hub import try_to_load_from_cache

from tests.server import Loopback
from toolboard import InputError
from toolboard.llm import entailment
from toolboard.llm.gguf import sources
from toolboard.llm.hub import download, open_checkpoint

OLD, NEW = "1" * 40, "2" * 40
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]


class Hub(Loopback):
    commit, files, is_down = OLD, ("config.json", *SHARDS), False

    def answer(self, request):
        if self.is_down:
            return 503, {}
        if "/api/" in request.path:
            return 200, {"id": "o/r", "sha": self.commit, "siblings": [{"rfilename": name} for name in self.files]}
        body = request.path.encode()
        return 200, body, {"X-Repo-Commit": self.commit, "ETag": hashlib.sha256(body).hexdigest()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as stand_in:
        template = stand_in.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", stand_in.url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        yield stand_in


@pytest.mark.parametrize("revision", [None, "v1", OLD])
def test_a_downloaded_model_opens_offline_as_the_same_revision(hub, revision):
    (online := open_checkpoint("o/r", revision, print)).fetch_weights(print)
    hub.is_down = True
    offline = open_checkpoint("o/r", revision, print)
    assert (offline.folder, offline.revision) == (online.folder, OLD)
    assert try_to_load_from_cache("o/r", SHARDS[1], revision=revision) == str(online.folder / SHARDS[1])
    with pytest.raises(InputError, match="is not downloaded"):
        open_checkpoint("o/r", "v2", print)


def test_an_update_counts_only_once_it_is_whole(hub):
    def offline():
        hub.is_down = True
        try:
            return open_checkpoint("o/r", None, print).revision
        finally:
            hub.is_down = False

    open_checkpoint("o/r", None, print)
    download("o/r", OLD, SHARDS[:1], print)
    with pytest.raises(InputError, match="is not downloaded"):
        offline()
    download("o/r", OLD, SHARDS, print)  # which, as in older caches, leaves no `main`
    hub.commit = NEW
    update = open_checkpoint("o/r", None, print)
    assert offline() == OLD
    update.fetch_weights(print)
    assert offline() == NEW


def test_the_grader_s_download_is_found_again_without_asking(hub):
    hub.commit, hub.files = entailment.REVISION, entailment._FILES
    assert entailment._download(print, allowed=True) == entailment._downloaded()


def test_gguf_files_from_two_revisions_of_a_repo_both_open_offline(hub):
    hub.files, found = ("m.Q4_0.gguf", "m.Q8_0.gguf"), {}
    for hub.commit, name in ((OLD, "o/r:Q4_0"), (NEW, "o/r:Q8_0")):
        found[name] = sources.fetch(name, None, print, print)
    hub.is_down = True
    assert {name: sources.fetch(name, None, print, print) for name in found} == found
