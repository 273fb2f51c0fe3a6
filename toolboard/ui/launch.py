"""Starts the app, and decides from where it listens who may do what."""

import contextlib
import ipaddress
import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.middleware import Middleware

from toolboard.errors import InputError
from toolboard.files import MAX_FILE_BYTES
from toolboard.planning.quotas import MOST_UPLOAD_BYTES
from toolboard.records.image_paths import UPLOADS
from toolboard.runs.cluster import open_queue
from toolboard.sharing.mirror import start_mirror
from toolboard.sharing.space import ZERO_GPU
from toolboard.store.results import Results
from toolboard.tasks.registry import find_tasks
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.origins import NoFraming, OwnPageOnly
from toolboard.ui.pictures import Pictures
from toolboard.ui.quota import Quota, Scratch
from toolboard.views.markup import asset

LINGER_SECONDS = 120

_VISITOR = """if (!document.cookie.includes("toolboard-visitor="))
  document.cookie = `toolboard-visitor=${crypto.getRandomValues(new Uint32Array(4)).join("")}; SameSite=Lax`;"""
_LAYOUT = """
.gradio-container .app { max-width: 1440px !important; margin: 0 auto; }
#plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(520px, 100%), 1fr)); }
.tb .html-container { padding: 0; }
.tb .tb-columns.narrow { grid-template-columns: repeat(auto-fit, minmax(min(260px, 100%), 1fr)); }
.tb .tb-columns.narrow .tb-line { grid-template-columns: minmax(0, 1fr); gap: 0; }
.tb .pending { opacity: 1 !important; }
#lost { background: var(--tb-warn); border-radius: 0; inset: 0 0 auto; position: fixed; z-index: 2000; }
#lost p { color: var(--tb-page); font-weight: 600; padding: 6px 16px; text-align: center; }
body:not(.tb-lost) #lost, .tb-lost #live > *, .tb-lost .toast-wrap { display: none; }
.tb-lost .tabs { opacity: 0.5; }
"""


@dataclass(frozen=True)
class Launch:
    results: Path | None = None
    tasks: Sequence[str] = ()
    host: str | None = None
    port: int | None = None
    share: bool = False
    auth: str | None = None
    read_only: bool = False
    browser: bool = False
    mirror: str | None = None
    ray: str | None = None

    @property
    def address(self) -> str:
        return (
            self.host
            or os.environ.get("GRADIO_SERVER_NAME")
            or ("0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1")
        )

    @property
    def exposed(self) -> bool:
        on_loopback = self.address == "localhost"
        with contextlib.suppress(ValueError):
            on_loopback = ipaddress.ip_address(self.address.strip("[]")).is_loopback
        return self.share or "SPACE_ID" in os.environ or not on_loopback

    @property
    def access(self) -> Access:
        trusted = bool(self.auth) or not self.exposed
        if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
            return Access("read-only", ZERO_GPU, trusted)
        if self.read_only:
            return Access("read-only", trusted=trusted)
        return Access("owner" if trusted else "public")


def serve(launch: Launch) -> None:
    """Blocks until Ctrl-C."""
    if launch.auth is not None and not all(launch.auth.partition(":")):
        raise InputError("--auth needs a user and a password, as USER:PASSWORD.")
    _check_port(launch)
    results, access = Results(launch.results), launch.access
    tasks = {key: task for reference in launch.tasks for key, task in find_tasks(reference).items()}
    if launch.mirror:
        start_mirror(results.path, launch.mirror)
    context = Context(open_queue(results, launch.ray, LINGER_SECONDS), access, tasks)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as ending:
        ending.callback(context.queue.close, timeout=5)
        page, url = open_page(launch, context)
        ending.callback(page.close, verbose=False)  # or open tabs go on asking while the interpreter shuts down
        print(f"Toolboard is at {url} ({access.mode} mode), with results in {results.path}", flush=True)
        while True:
            time.sleep(1)


def open_page(launch: Launch, context: Context) -> tuple[Any, str]:
    """Serves it from a thread. Returns Gradio's page, and its address."""
    user, _, password = (launch.auth or "").partition(":")

    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    if not context.access.is_owner:
        os.environ["GRADIO_TEMP_DIR"] = str(Path(context.scratch.name, UPLOADS))
        Path(context.scratch.name, UPLOADS).mkdir(exist_ok=True)
    import gradio as gr

    from toolboard.ui.page import build_page

    theme = gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    page = build_page(context)
    _, url, public_url = page.launch(
        server_name=launch.address,
        server_port=launch.port,
        share=launch.share,
        auth=(user, password) if launch.auth else None,
        inbrowser=launch.browser and sys.stdout.isatty(),
        theme=theme.set(
            body_background_fill_dark="#0f141d",
            block_background_fill_dark="#171e2a",
            block_info_text_color="*neutral_500",
        ),
        css=asset("style.css") + _LAYOUT,
        head=f"<script>{asset('sorting.js')}{asset('page.js')}{_VISITOR}</script>",
        max_file_size=MAX_FILE_BYTES if context.access.is_owner else MOST_UPLOAD_BYTES,
        blocked_paths=[str(context.results.path)],
        app_kwargs={"middleware": [*_guards(launch, context), Middleware(Pictures)]},
        footer_links=[],
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        run_history=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    return page, public_url or url


def _guards(launch: Launch, context: Context) -> list[Middleware]:
    """Every request passes these, whatever its route."""
    access, guards = context.access, []

    def has_secrets() -> bool:
        """A read-only board that shows only what may be published can stand behind any proxy."""
        if not access.is_owner:
            context.scan()
        return access.is_owner or context.has_private_runs

    if access.is_owner:
        guards.append(Middleware(NoFraming))
    if access.sees_all_runs:
        host = launch.address.strip("[]")
        address = f"[{host}]" if ":" in host else host
        guards.append(Middleware(OwnPageOnly, None if launch.auth else address, has_secrets))
    if not access.is_owner:
        guards.append(Middleware(Quota, Scratch(Path(context.scratch.name), context.files_in_use)))
    return guards


def _check_port(launch: Launch) -> None:
    host = launch.address.strip("[]")
    try:
        socket.create_server(
            (host, launch.port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"Cannot listen on {host}:{launch.port or 7860} ({cause.lower()}); choose another --port or --host."
        ) from error
