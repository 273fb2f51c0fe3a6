"""The line on the Run tab that says which device models will run on, and why. Only the owner is told."""

from toolboard.planning.doctor import Finding, device_findings
from toolboard.runs.cluster import ClusterQueue
from toolboard.ui.context import Context
from toolboard.ui.widgets import view
from toolboard.views.markup import Html, join, tag

_ON_RAY = Finding(
    "device", "ok", "Models run on Ray's workers. `toolboard doctor` on a worker says which device it uses."
)


def add_device_line(context: Context) -> None:
    """For anyone else nothing is built, since even a hidden component is sent to the browser."""
    if context.access.is_owner:
        findings = [_ON_RAY] if isinstance(context.queue, ClusterQueue) else device_findings()
        view(join(map(_paragraph, findings)), name="device")


def _paragraph(finding: Finding) -> Html:
    """Text between backticks is a command."""
    parts = f"{finding.found} {finding.remedy or ''}".strip().split("`")
    shown = [tag("code", part) if index % 2 else part for index, part in enumerate(parts)]
    return tag({"ok": "p.tb-caption", "note": "p.tb-note", "problem": "p.tb-warning"}[finding.status], shown)
