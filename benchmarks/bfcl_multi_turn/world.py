"""One case's services, each in its first state, and the calls that can be made on them."""

import copy
import decimal
import json
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from toolboard import Case, Environment

from .package import find_package

LARGEST_SIZE = 10_000
_SIZES = {"power": "exponent", "logarithm": "precision", "square_root": "precision", "round_number": "decimal_places"}
"""Whole numbers that decide how many digits are worked out. A huge one would hold up the whole process."""
_SCHEMA_TYPES = {"dict": "object", "float": "number"}


class World:
    def __init__(self, case: Case) -> None:
        setup: dict[str, Any] = case.metadata
        package = find_package(Path(setup["_local"]))
        self._services = {name: package.new_service(name) for name in setup["services"]}
        for name, service in self._services.items():
            if name != "MathAPI":  # it has no state
                service._load_scenario(copy.deepcopy(setup["services"][name]), long_context=setup["long_context"])
        self.functions = {each["name"]: each for name in self._services for each in package.functions[name]}
        self._owners = {each["name"]: name for name in self._services for each in package.functions[name]}

    def call(self, name: str, /, **arguments: Any) -> str:
        """The result, or the error, as the text that BFCL shows a model and compares."""
        if name not in self.functions:
            return f"Error during execution: there is no function {name}"
        size = arguments.get(_SIZES.get(name, ""))
        if isinstance(size, int | float) and abs(size) > LARGEST_SIZE:
            return f"Error during execution: {_SIZES[name]} must be between {-LARGEST_SIZE} and {LARGEST_SIZE}"
        try:
            with decimal.localcontext():
                # A service may keep a list that it is given, and alter it later.
                return _as_text(getattr(self._services[self._owners[name]], name)(**copy.deepcopy(arguments)))
        except Exception as error:  # the services raise all kinds for arguments that will not do
            return f"Error during execution: {error}"

    def state(self) -> dict[str, Any]:
        """A copy of each public attribute, under a name such as `TicketAPI.ticket_queue`."""
        return {
            f"{name}.{attribute}": _plain(value)
            for name, service in self._services.items()
            for attribute, value in vars(service).items()
            if not attribute.startswith("_")
        }


class Services(Environment):
    """A function that is held back is offered from its turn on."""

    def __init__(self, case: Case) -> None:
        setup: dict[str, Any] = case.metadata
        self._world, self._turn = World(case), 0
        self._held_until: dict[str, int] = setup["held_until"]
        tickets = setup["services"].get("TicketAPI", {}).get("ticket_queue", ())
        self._has_text_ids = any(isinstance(ticket.get("id"), str) for ticket in tickets)
        super().__init__(self._new_tools())

    def next_turn(self) -> None:
        self._turn += 1
        self.tools = [*self.tools, *self._new_tools()]

    def _new_tools(self) -> list[BaseTool]:
        return [self._tool(name) for name in self._world.functions if self._held_until.get(name, 0) == self._turn]

    def _tool(self, name: str) -> BaseTool:
        function = self._world.functions[name]
        schema = _json_schema(function["parameters"])
        if self._has_text_ids and "ticket_id" in schema["properties"]:
            # It is documented as an integer, by which these tickets could not be reached.
            schema["properties"]["ticket_id"]["type"] = ["integer", "string"]
        call = partial(self._world.call, name)
        return StructuredTool(name=name, description=function["description"], args_schema=schema, func=call)


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    converted = {**schema, "type": _SCHEMA_TYPES.get(schema["type"], schema["type"])}
    if "properties" in schema:
        converted["properties"] = {name: _json_schema(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _json_schema(schema["items"])
    return converted


def _as_text(result: object) -> str:
    try:
        return json.dumps(result) if isinstance(result, dict) else str(result)
    except TypeError:  # it holds a number of mpmath's or a Decimal
        return str(result)


def _plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Files and directories are compared by name and content. A directory that is copied into itself has no end."""
    if type(value).__name__ == "File":
        return {"name": value.name, "content": value.content}
    if type(value).__name__ != "Directory":
        return copy.deepcopy(value)
    if id(value) in within:
        return {"name": value.name, "holds itself": True}
    contents = {name: _plain(each, (*within, id(value))) for name, each in value.contents.items()}
    return {"name": value.name, "contents": contents}
