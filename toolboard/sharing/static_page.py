"""The leaderboard as one HTML file that loads nothing from anywhere: a report, the table, plots and transcripts."""

import json

from toolboard.analysis.board import Row
from toolboard.analysis.decision import Decision
from toolboard.analysis.variants import variant_rows
from toolboard.records import Episode
from toolboard.sharing.images import for_a_page
from toolboard.sharing.redaction import Redactor, redacted_episodes
from toolboard.store.run import Run
from toolboard.text import excerpt
from toolboard.views.leaderboard import board_table, variants_table
from toolboard.views.markup import Html, asset, fold, join, tag
from toolboard.views.pictures import collecting
from toolboard.views.plots import plots
from toolboard.views.runs import run_details
from toolboard.views.transcript import result_of, transcript
from toolboard.views.verdict import report

MOST_TRANSCRIPTS = 200
"""For each run."""

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>Toolboard</title><link rel="icon" href="data:,">
<style>{style}
html {{ background: var(--tb-page); font-family: system-ui, sans-serif; }}
body {{ margin: 0 auto; max-width: 1240px; padding: 20px; }}
.tb .tb-columns {{ grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr)); margin: 16px 0; }}
.tb #run > .tb-fold > summary {{ color: inherit; font-size: 14px; padding: 6px 0; }}
</style></head><body class="tb">{body}
<script>{plotly}</script><script>{sorting}</script><script>
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
for (const box of document.querySelectorAll("[data-figure]")) {{
  Plotly.newPlot(box, {{ ...JSON.parse(box.dataset.figure), config: {{ responsive: true, displayModeBar: false }} }});
}}
const images = {images};
document.addEventListener("click", (event) => {{
  if (event.target.dataset.image) event.target.classList.toggle("large");
  const picked = event.target.closest("[data-pick]");
  if (!picked) return;
  const shown = document.getElementById("run");
  shown.replaceChildren(document.getElementById("run-" + JSON.parse(picked.dataset.pick).run).content.cloneNode(true));
  for (const image of shown.querySelectorAll("[data-image]")) {{
    if (images[image.dataset.image]) image.src = images[image.dataset.image];
    else image.replaceWith("(This image is not in the page.)");
  }}
  shown.scrollIntoView();
}});
</script></body></html>
"""


def static_page(decision: Decision) -> str:
    from plotly.offline import get_plotlyjs

    with collecting() as images:
        body = _body(decision)
    parts = {"style": asset("style.css"), "plotly": get_plotlyjs(), "sorting": asset("sorting.js")}
    return _PAGE.format(body=body, images=json.dumps(for_a_page(images)), **parts)


def _body(decision: Decision) -> Html:
    board = decision.board
    runs = {cell.run.id: (row.badge, cell.run) for row in board.rows for cell in row.cells.values()}
    runs |= {run.id: (row.badge, run) for _, row, run in variant_rows(board)}
    return join(
        tag("p", tag("h1", "Toolboard")),
        report(decision, _mistakes(decision.subject)),
        board_table(board),
        variants_table(board),
        tag("div.tb-columns", (tag("div", data_figure=json.dumps(figure)) for figure in plots(board).values())),
        tag("section", id="run"),
        (
            tag("template", run_details(run, badge), _transcripts(run), id=f"run-{run.id}")
            for badge, run in runs.values()
        ),
    )


def _mistakes(row: Row | None) -> list[Episode]:
    """One of each of the first three kinds, among the cases that it was ranked on."""
    by_kind: dict[str | None, Episode] = {}
    for run in row.runs if row else ():
        ranked_on = set(run.summary.case_ids)
        for episode in redacted_episodes(run):
            if episode.case_id in ranked_on and episode.scores.get("correct") == 0:
                by_kind.setdefault(episode.failure, episode)
    return list(by_kind.values())[:3]


def _transcripts(run: Run) -> Html:
    redactor = Redactor(run.folder.info())
    cases, episodes = {case.id: case for case in map(redactor.record, run.folder.cases())}, redacted_episodes(run)
    return join(
        (
            fold(
                tag(
                    f"span.{result_of(episode)[0]}",
                    tag("b", result_of(episode)[1]),
                    " ",
                    excerpt(episode.question, 100),
                ),
                transcript(episode, cases[episode.case_id], run, prompts=False),
            )
            for episode in episodes[:MOST_TRANSCRIPTS]
        ),
        len(episodes) > MOST_TRANSCRIPTS and tag("p.tb-caption", f"The first {MOST_TRANSCRIPTS} of {len(episodes):,}."),
    )
