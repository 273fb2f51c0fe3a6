"""One llama-server process, on loopback and behind a key that only this process knows."""

import contextlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import psutil

from toolboard.errors import InputError, ModelError, describe
from toolboard.llm.server.faults import kind_of

SILENCE_SECONDS = 600
"""How long it may take to load, or add nothing to a reply."""

_INSTALL = {"darwin": "brew install llama.cpp", "win32": "winget install llama.cpp"}
_PASSED_ON = ("LLAMA_ARG_THREADS", "LLAMA_ARG_N_GPU_LAYERS", "LLAMA_ARG_DEVICE", "LLAMA_ARG_TENSOR_SPLIT")
"""Where it computes. Its other variables could change a reply without changing the entrant."""
# As variables, because a build ignores one that it does not know, and would refuse the flag.
_SETTINGS = {
    "LLAMA_ARG_CACHE_RAM": "0",  # or up to 8 GB of old prompts would count as the model's memory
    "LLAMA_ARG_MMAP": "0",  # or weights that it repacks would count twice
    "LLAMA_ARG_LOAD_MODE": "none",
    "LLAMA_ARG_JINJA": "0",  # the template is rendered here, so one that it cannot parse need not stop it
    "LLAMA_ARG_CHAT_TEMPLATE": "chatml",
    "LLAMA_ARG_UI": "0",
    "GGML_NO_BACKTRACE": "1",  # which would push the cause of a crash out of the end of the log
}


class Refusal(ModelError):
    """The server is well, and says no to this request."""


def find_program() -> str:
    if chosen := os.environ.get("TOOLBOARD_LLAMA_SERVER"):
        if not (program := shutil.which(Path(chosen).expanduser())):
            raise InputError(f"TOOLBOARD_LLAMA_SERVER is {chosen}, which is no program; give llama-server's path.")
        return str(program)
    if not (found := shutil.which("llama-server")):
        install = _INSTALL.get(sys.platform, "conda install -c conda-forge llama.cpp` or `brew install llama.cpp")
        raise InputError(
            f"A GGUF file needs llama-server, which is not on the PATH; install it with `{install}`, "
            "or set TOOLBOARD_LLAMA_SERVER to its path."
        )
    return found


class Server:
    """Each of its slots has `context` tokens to itself, so no request can take another's room."""

    def __init__(
        self, program: str, file: Path, slots: int, context: int, threads: int, projector: Path | None = None
    ) -> None:
        self.slots, self.context = slots, context
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = str(free.getsockname()[1])
        key = secrets.token_hex(24)
        inherited = {name: text for name, text in os.environ.items() if name in _PASSED_ON or name[:6] != "LLAMA_"}
        command = [program, "-m", str(file), "--host", "127.0.0.1", "--port", self._port]
        command += ["-np", str(slots), "-c", str(slots * context)]
        command += ["--mmproj", str(projector)] if projector else []
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("keeper.py"), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"LLAMA_ARG_THREADS": str(threads), **inherited, **_SETTINGS, "LLAMA_API_KEY": key},
            start_new_session=True,  # or Ctrl-C would reach it first, and pass for its death
        )
        self._log: deque[bytes] = deque(maxlen=12)
        self._reader = threading.Thread(target=self._log.extend, args=[self._keeper.stdout], daemon=True)
        self._reader.start()
        self._client = httpx.Client(
            base_url=f"http://127.0.0.1:{self._port}",
            headers={"Authorization": f"Bearer {key}"},
            timeout=SILENCE_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),  # it closes idle ones, under a request's feet
            trust_env=False,
        )

    def wait_until_ready(self, waiting: Callable[[], None]) -> None:
        """`waiting` may raise, to give up."""
        deadline = time.monotonic() + SILENCE_SECONDS
        while self._keeper.poll() is None and time.monotonic() < deadline:
            waiting()
            with contextlib.suppress(httpx.TransportError):
                if self._client.get("/health", timeout=1).is_success:
                    return
            time.sleep(0.05)
        raise self._fault("could not load the file")

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        with self._request(path, body) as response:
            return json.loads(response.read())

    def stream(self, path: str, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The events of a reply, up to its last. Closing the iterator frees the slot.

        The last is an `error` if the model wrote bytes that are no character, which the server will not pass on.
        """
        with self._request(path, {**body, "stream": True}) as response:
            rest = b""
            for piece in response.iter_bytes():  # `iter_lines` would split at Unicode's other line ends too
                *lines, rest = (rest + piece).split(b"\n")
                for event in (json.loads(line[6:]) for line in lines if line.startswith(b"data: ")):
                    if "error" in event and kind_of(str(event["error"]), None) != "malformed":
                        raise Refusal(f"llama-server gave up on a reply: {str(event['error'])[:300]}")
                    yield event
                    if event.get("stop") or "error" in event:
                        return
        raise self._fault("broke off a reply")

    def memory(self) -> int:
        """Bytes of RAM in use; 0 once it has ended."""
        try:
            return sum(each.memory_info().rss for each in psutil.Process(self._keeper.pid).children(recursive=True))
        except psutil.Error:
            return 0

    def check_alive(self) -> None:
        if self._keeper.poll() is not None:
            raise self._fault("has died; resume the run to go on")

    def stop(self) -> None:
        assert self._keeper.stdin
        with contextlib.suppress(OSError, ValueError):
            self._keeper.stdin.write(b".")  # closing is not enough while a forked process holds the pipe too
        with contextlib.suppress(OSError):
            self._keeper.stdin.close()
        self._keeper.wait()

    @contextlib.contextmanager
    def _request(self, path: str, body: dict[str, Any] | None) -> Iterator[httpx.Response]:
        self.check_alive()  # its port may be someone else's by now
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace") if body else None
        try:
            with self._client.stream("POST" if body else "GET", path, content=content) as response:
                if not response.is_success:
                    raise Refusal(f"llama-server refused a request: {response.read().decode(errors='replace')[:300]}")
                yield response
        except httpx.TransportError as error:
            raise self._fault(f"did not answer ({describe(error)})") from error

    def _fault(self, what: str) -> ModelError:
        with contextlib.suppress(subprocess.TimeoutExpired):  # if it is dying, its last words are yet to come
            self._keeper.wait(2)
            self._reader.join(2)
        lines = (line.decode(errors="replace").strip()[:200] for line in self._log.copy())
        log = "\n".join(line for line in lines if line and "api_key" not in line)
        log = re.sub(rf"\b{self._port}\b", "PORT", log)
        return ModelError(f"llama-server {what}. The end of its log:\n{log}")
