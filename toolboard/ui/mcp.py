"""Tasks, Your own cases, Tools from MCP servers: give a config, list its tools, and tick those that the model gets.

A config names programs to run. So none starts before the owner asks for the list, and no run before they have seen it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.planning.mcp import Survey, survey
from toolboard.records.fields import SETTINGS
from toolboard.tasks.mcp.config import keep_upload
from toolboard.tasks.mcp.scratch import SCRATCH
from toolboard.tasks.mcp.variables import forget_answers
from toolboard.ui.context import Context
from toolboard.ui.widgets import QUIET, friendly, view
from toolboard.views.markup import Html, notices, tag
from toolboard.views.mcp import choice_details, survey_details, tool_label

_TITLE = "Tools from MCP servers"
_LIST = "List the tools"
_ABOUT = (
    "Give the config file of Claude Desktop, Cursor or VS Code as it is. Listing its tools runs its commands on this "
    f"machine. Where it says {SCRATCH}, each episode gets a new folder of its own."
)
_STATES = [("Not read", ""), (f"The files that changed in {SCRATCH}", SCRATCH)]


@dataclass(frozen=True)
class _Listed:
    config: str
    found: Survey


class McpPanel:
    def __init__(self, context: Context) -> None:
        self._context = context
        with gr.Accordion(_TITLE, open=False, visible=context.access.is_owner, elem_id="own-mcp") as self.section:
            view(tag("p.tb-caption", _ABOUT))
            with gr.Row(equal_height=True):
                upload = gr.File(label="Upload a config", height=130, elem_id="mcp-upload")
                config = _path_box("mcp", "Upload it, or type its path.", "my-project/.vscode/mcp.json")
                files = _path_box("mcp_files", f"Optional. {SETTINGS['mcp_files'].option.help}", "my-project/samples")
            answer = gr.Textbox(type="password", visible=False, elem_id="mcp-answer")
            ask = gr.Button(_LIST)
            details = view(name="mcp-details")
            with gr.Column(visible=False) as choosing:
                tools = gr.CheckboxGroup(
                    [],
                    label=SETTINGS["mcp_tools"].option.label,
                    info="Those that say they only read are ticked at first.",
                    show_select_all=True,
                    elem_id="mcp-tools",
                )
                chosen = view(name="mcp-chosen")
                state = gr.Dropdown(
                    _STATES,
                    value="",
                    label=SETTINGS["mcp_state"].option.label,
                    info="It is compared with the cases' state column. A tool that reads it is kept from the model.",
                    elem_id="mcp-state",
                )
        listed = gr.State(None)
        self.paths, self.inputs = [config, files], [config, files, tools, state, listed]
        offered = [listed, details, choosing, tools, state, answer]

        private = {"api_visibility": "private", "show_progress": "minimal"}
        kept = upload.upload(friendly(self._keep), upload, [upload, config], **private)
        listing = ask.click(
            friendly(self._list), [config, files, answer, listed], offered, api_name="list_mcp_tools", **private
        )
        self.changes = [kept.then, listing.then, tools.change, state.change, config.blur, files.blur]
        """Each takes a listener, for when the options may have changed."""
        config.change(_show_if_listed, [config, listed], [details, choosing], trigger_mode="always_last", **QUIET)
        for event in (listing.then, tools.change, state.change):
            event(self._show_choice, [tools, state, listed], chosen, trigger_mode="always_last", **QUIET)

    def options(self, values: Sequence[Any]) -> dict[str, Any]:
        """From the values of `inputs`. With no config, there are none."""
        config, files, tools, state, listed = values
        if not _path(config):
            return {}
        self._context.access.require_owner()
        if listed is None or listed.config != _path(config):
            raise InputError(f"Under “{_TITLE}”, click “{_LIST}” first, or clear the config.")
        if not (tools := [tool for tool in tools or () if tool != state]):
            raise InputError(f"Under “{_TITLE}”, tick at least one tool, or clear the config.")
        return {"mcp": listed.config, "mcp_tools": tools, "mcp_files": _path(files) or None, "mcp_state": state or None}

    def _keep(self, upload: str) -> tuple[None, str]:
        self._context.access.require_owner()
        return None, str(keep_upload(Path(upload)))

    def _list(self, config: str, files: str, answer: str, before: _Listed | None) -> list[Any]:
        self._context.access.require_owner()
        if not (path := _path(config)):
            raise InputError("Upload a config, or type its path, first.")
        if answer and before and before.config == path and before.found.unanswered:
            before.found.unanswered.question.answer(answer)
        elif before and before.config == path and before.found.problems and not before.found.unanswered:
            forget_answers(Path(path).expanduser().resolve())  # one may have been mistyped
        try:
            found = survey(path, _path(files) or None, fresh=True)
        except InputError as error:
            found = Survey([], [error])
        several = len({tool.server for tool in found.tools}) > 1
        readers = [tool for tool in found.tools if not tool.parameters.get("required")]
        question = found.unanswered and found.unanswered.question
        return [
            _Listed(path, found),
            survey_details(found),
            gr.update(visible=bool(found.tools)),
            gr.update(
                choices=[(tool_label(tool, several), tool.address) for tool in found.tools],
                value=[tool.address for tool in found.tools if tool.read_only],
            ),
            gr.update(choices=[*_STATES, *((f"The tool {each.address}", each.address) for each in readers)], value=""),
            gr.update(
                visible=bool(question),
                value="",
                label=question and (question.description or question.id),
                info=f"The config asks for this. Click “{_LIST}” again. It is kept only until the app ends.",
            ),
        ]

    def _show_choice(self, ticked: list[str], state: str, listed: _Listed | None) -> Html:
        if listed is None:
            return notices([])
        return choice_details([tool for tool in listed.found.tools if tool.address in set(ticked or ()) - {state}])


def _show_if_listed(config: str, listed: _Listed | None) -> list[Any]:
    """The tools of one config are not shown under another."""
    if listed is None or listed.config != _path(config):
        return ["", gr.update(visible=False)]
    return [survey_details(listed.found), gr.update(visible=bool(listed.found.tools))]


def _path_box(name: str, info: str, example: str) -> Any:
    label = SETTINGS[name].option.label
    return gr.Textbox(label=label, info=info, placeholder=example, max_lines=1, elem_id=f"option-{name}")


def _path(typed: object) -> str:
    """Windows copies a path in quotation marks."""
    return str(typed or "").strip().strip('"')
