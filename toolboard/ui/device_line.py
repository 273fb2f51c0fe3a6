"""The line on the Run tab that says which device models will run on, and why. Only the owner is told."""

from toolboard.planning.doctor import Finding, device_findings
from toolboard.ui.access import Access
from toolboard.ui.widgets import view
from toolboard.views.markup import Html, join, tag


def add_device_line(access: Access) -> None:
    """For anyone else nothing is built, since even a hidden component is sent to the browser."""
    if access.is_owner:
        view(join(map(_paragraph, device_findings())), name="device")


def _paragraph(finding: Finding) -> Html:
    """Text between backticks is a command."""
    parts = f"{finding.found} {finding.remedy or ''}".strip().split("`")
    shown = [tag("code", part) if index % 2 else part for index, part in enumerate(parts)]
    return tag({"ok": "p.tb-caption", "note": "p.tb-note", "problem": "p.tb-warning"}[finding.status], shown)
