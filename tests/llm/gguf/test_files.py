"""Names, headers, the Hub and Ollama's store. None of it needs a server."""

import hashlib
import json
import os
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest

from toolboard.errors import InputError
from toolboard.llm.gguf import model, names, sources
from toolboard.llm.gguf.header import read_header
from toolboard.llm.gguf.projectors import projector_among
from toolboard.llm.gguf.server import find_program
from toolboard.llm.presets import find_preset
from toolboard.planning.quotas import check_options
from toolboard.planning.sweeps import plan_sweep


@pytest.fixture
def file(tmp_path):
    writer = gguf.GGUFWriter(path := tmp_path / "a.gguf", "llama")
    writer.add_name("My Model")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_token_list(["a", "b"])
    writer.add_tensor("weight", np.ones((2, 8), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_header_is_read_and_a_file_that_is_cut_anywhere_is_refused(file):
    header, whole = read_header([file]), file.read_bytes()
    assert (header.name, header.quantisation, header.parameters) == ("My-Model", "Q4_K_M", 16)
    for size in range(len(whole)):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short" if size >= 4 else "not a GGUF file"):
            read_header([file])


def test_what_cannot_run_is_refused_before_a_server_starts(file, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"install it with .*llama\.cpp"):
        find_program()
    monkeypatch.setattr(model, "find_program", str)
    with pytest.raises(InputError, match="no chat template"):
        model.load_gguf(find_preset(str(file)), print)
    monkeypatch.setattr(model, "free_memory", lambda: 10**8)
    with pytest.raises(InputError, match=r"needs about 0\.5 GB, and 0\.1 GB is free"):
        model.load_gguf(find_preset(str(file)), print)


def test_the_hash_follows_the_content_alone(file):
    first, stat = sources.content_hash([file], print), file.stat()
    assert sources.content_hash([file], pytest.fail) == first
    file = file.rename(file.with_name("b.gguf"))
    assert sources.content_hash([file], print) == first
    file.write_bytes(file.read_bytes()[:-1] + b"x")
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns + 1))
    assert sources.content_hash([file], print) != first


def test_precision_is_for_checkpoints_and_a_folder_offers_its_files(file):
    plans = plan_sweep({"model": ["smollm2-135m", str(file)], "precision": ["fp32", "nf4"], "task": "typewriter-1"})
    assert [plan.preset.precision for plan in plans] == ["fp32", "nf4", "auto"]
    assert sources.offered_by(str(file.parent)) == ({str(file): file.stat().st_size}, False)
    with pytest.raises(InputError, match=r"choose among .*a\.gguf"):
        find_preset(str(file.parent))
    for name in str(file), "owner/repo:Q8_0", "ollama:tiny":
        with pytest.raises(InputError, match="only the preset"):
            check_options({"model": name}, ())


def test_ollama_s_store_is_listed(file, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    (tmp_path / "blobs").mkdir()
    blob = file.rename(tmp_path / "blobs" / "sha256-ab")
    (folder := tmp_path / "manifests" / "host" / "library" / "tiny").mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:ab"}
    (projector := blob.with_name("sha256-cd")).touch()
    layers = [layer, {"mediaType": names.OLLAMA_S_PROJECTOR, "digest": "sha256:cd"}]
    (folder / "latest").write_text(json.dumps({"layers": layers}))
    assert names.ollama_models(names.OLLAMA_S_PROJECTOR) == {"ollama:tiny:latest": projector}
    (folder / "broken").write_text("{")
    assert [name for name in sources.downloaded() if name.startswith("ollama:")] == ["ollama:tiny:latest"]
    assert find_preset("ollama:tiny").is_gguf
    assert sources.fetch("ollama:tiny", None, print, print) == [blob]


def test_a_quantisation_comes_from_the_hub_with_all_its_parts(tmp_path, monkeypatch):
    split = [f"Q4_K_M/m-Q4_K_M-0000{number}-of-00002.gguf" for number in (1, 2)]
    files = [*split, "m.q8_0.gguf", "mmproj-F16.gguf", "config.json"]
    listing = {"id": "o/r", "sha": "a" * 40, "siblings": [{"rfilename": name, "size": 5} for name in files]}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            body = (json.dumps(listing) if self.path.startswith("/api") else self.path.rpartition("/")[2]).encode()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.send_header("X-Repo-Commit", listing["sha"])
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(sources, "scan_cache_dir", partial(sources.scan_cache_dir, tmp_path))
        assert sources.offered_by("o/r") == ({"o/r:Q4_K_M": 10, "o/r:Q8_0": 5}, False)
        parts = sources.fetch("o/r:q4_k_m", None, print, print)
        assert [part.read_text() for part in parts] == [name.partition("/")[2] for name in split]
        with pytest.raises(InputError, match="has no Q2_K; it has Q4_K_M, Q8_0"):
            sources.fetch("o/r:Q2_K", None, print, print)
        projector = sources.fetch_beside("o/r:Q4_K_M", None, projector_among, print)
        hub.shutdown()
    assert projector.read_text() == "mmproj-F16.gguf"
    assert sources.fetch_beside("o/r:Q4_K_M", None, projector_among, print) == projector
    assert sources.fetch("o/r:Q4_K_M", None, print, print) == parts
