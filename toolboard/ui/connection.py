"""Says so when the app stops answering, and loads the page again when the app has been restarted."""

import gradio as gr

from toolboard.views.markup import tag

_LOST = "Toolboard is not answering, so nothing here is up to date. This page goes on by itself when it is back."
_WATCH = """
const { root, api_prefix, app_id } = window.gradio_config;
(async function ask() {
  if (!document.hidden) {
    const asked = fetch(`${root}${api_prefix}/app_id`, { cache: 'no-store', signal: AbortSignal.timeout(20000) });
    const answer = await asked.then((reply) => reply.json()).catch(() => null);
    document.body.classList.toggle('tb-lost', !answer?.app_id);
    if (answer?.app_id && answer.app_id !== app_id) return location.reload();
  }
  setTimeout(ask, 2000);
})();
"""


def add_connection_watch() -> None:
    gr.HTML(
        tag("p", _LOST, role="alert"), elem_id="lost", elem_classes="tb", js_on_load=_WATCH, apply_default_css=False
    )
