"""BFCL's simulated services and their documentation, from its makers' package.

Nothing is imported from a folder. The files are read as bytes, and are used only if they are exactly those that BFCL's
makers published. So no path, upload or stored run can choose what code runs, and the play version covers that code.
"""

import builtins
import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

from toolboard import InputError

RELEASE = "bfcl-eval==2026.3.23"
MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "TwitterAPI": "posting_api",
    "VehicleControlAPI": "vehicle_control",
}
_PADDING = "long_context"
_CODE = {name: f"eval_checker/multi_turn_eval/func_source_code/{name}.py" for name in (*MODULES.values(), _PADDING)}
_DOCUMENTATION = {service: f"data/multi_turn_func_doc/{name}.json" for service, name in MODULES.items()}
_SHA256 = "dfe0b1ad9c72759023742158d893127faac354da0dc3579c1d5643015e422917"
"""Of those files' own digests, in that order."""


@dataclass(frozen=True)
class Package:
    code: dict[str, CodeType]
    functions: dict[str, list[dict[str, Any]]]
    """Each service's documented functions."""

    def new_service(self, service: str) -> Any:
        """Its module runs anew, as the services alter their modules' constants and mpmath's precision."""

        def import_privately(name: str, *rest: Any, **options: Any) -> Any:
            if name.endswith(f".{_PADDING}"):
                return SimpleNamespace(**run(_PADDING))
            module = builtins.__import__(name, *rest, **options)
            if name == "mpmath":
                context = module.MPContext()
                return SimpleNamespace(mp=context, log=context.log)
            return module

        def run(module: str) -> dict[str, Any]:
            names = {"__name__": module, "__builtins__": {**vars(builtins), "__import__": import_privately}}
            exec(self.code[module], names)
            return names

        return run(MODULES[service])[service]()


_opened: list[Package] = []


def open_package(folder: Path) -> Package:
    """`folder` is `bfcl_eval`."""
    advice = f"get them with `pip install --no-deps --target bfcl-data {RELEASE}`, and leave the cases in that folder"
    files = [*_CODE.values(), *_DOCUMENTATION.values()]
    if missing := next((name for name in files if not (folder / name).is_file()), None):
        raise InputError(f"BFCL's services are missing, as there is no {folder / missing}; {advice}.")
    read = {name: (folder / name).read_bytes() for name in files}
    if hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in read.values())).hexdigest() != _SHA256:
        raise InputError(f"The services in {folder} are not those of {RELEASE}, so they are not run; {advice}.")
    if not _opened:
        code = {module: compile(read[name], name, "exec", dont_inherit=True) for module, name in _CODE.items()}
        functions = {
            service: list(map(json.loads, read[name].splitlines())) for service, name in _DOCUMENTATION.items()
        }
        _opened.append(Package(code, functions))
    return _opened[0]


def find_package(last_seen: Path) -> Package:
    """Every copy is the same, so for a run that has moved, one on Python's path will do."""
    if _opened:
        return _opened[0]
    for folder in (last_seen, *(Path(each, "bfcl_eval") for each in sys.path)):
        if (folder / _CODE[_PADDING]).is_file():
            return open_package(folder)
    raise InputError(
        f"BFCL's services are no longer in {last_seen}; put them back, or `pip install --no-deps {RELEASE}`."
    )
