"""Versions of a user's functions and chains: hashes that change when what they do may have changed."""

import ast
import contextlib
import dis
import inspect
import re
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from toolboard.files import read_text
from toolboard.records import fingerprint
from toolboard.usercode.imports import is_users, modules_of, parse
from toolboard.usercode.references import Reference
from toolboard.usercode.slices import Slice

_DEEPEST = 12


def reference_version(reference: Reference) -> str:
    """Of a name in a file, with all that it uses there and in the user's other modules."""
    code = Slice()
    code.take_name(reference.path.resolve(), reference.name)
    return fingerprint([reference.name, code.shape()])


def file_version(path: Path) -> str:
    """Of a whole file, and of the user's modules that it imports."""
    imported = [read_text(file) for file in modules_of(path.resolve()).values()]
    return fingerprint([read_text(path), *imported] if imported else read_text(path))


def object_version(value: object) -> str:
    """Of a function or a chain that was passed in: its code, what that uses, and the settings that it was made with."""
    code = Slice()
    described = _describe(value, code, {})
    return fingerprint([described, code.shape()])


def factory_version(function: object) -> str:
    """Of a function's own code, as format 1 had it, unless it uses other code of the user's."""
    code = Slice()
    described = _describe(function, code, {})
    return fingerprint([described, code.shape()] if code.is_more_than_a_function else source_of(function))


def source_of(function: object) -> str:
    """The function's own code alone."""
    if isinstance(function, partial):
        return source_of(function.func)
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(
            function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
        )
    code = getattr(function, "__code__", None)  # typed at a prompt
    return repr((code.co_code, [each for each in code.co_consts if not inspect.iscode(each)])) if code else ""


def _describe(value: Any, code: Slice, seen: dict[int, object], depth: int = 0) -> object:
    """Lists, dicts and counters that a function holds are left out: they change as it runs."""

    def inner(each: object) -> object:
        return _describe(each, code, seen, depth + 1)

    if isinstance(value, str | int | float | Path | None):
        return str(value)
    if id(value) in seen or depth > _DEEPEST:
        return None
    seen[id(value)] = value
    if isinstance(value, partial):
        return inner((value.func, *value.args, *value.keywords.items()))
    if inspect.ismethod(value):
        return inner((value.__func__, value.__self__))
    if isinstance(value, FunctionType):
        return [_source(value, code), inner(tuple(_held_by(value)))]
    if isinstance(value, tuple | list | dict):
        return [inner(each) for each in (value.items() if isinstance(value, dict) else value)]
    if inspect.ismodule(value) or inspect.isclass(value):
        if file := _file_of(value):
            code.take_file(file) if inspect.ismodule(value) else code.take_name(file, value.__name__)
        return value.__name__
    is_chain = hasattr(value, "invoke") or type(value).__module__.startswith("langchain_core.prompts")
    parts = getattr(value, "__dict__", {}) if is_chain or _file_of(type(value)) else {}
    settings = {
        name: each
        for name, each in parts.items()
        if not name.startswith("_") and (is_chain or not isinstance(each, list | dict))
    }
    return [inner(type(value)), inner(settings)]


def _source(function: FunctionType, code: Slice) -> str:
    if (file := _file_of(function)) is None:
        return source_of(function) if _was_typed(function) else function.__qualname__
    compiled = function.__code__
    found = [
        node
        for node in ast.walk(parse(file))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        if min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == compiled.co_firstlineno
    ]
    # Several lambdas may start on one line.
    starts = {(line, column) for line, _, column, _ in compiled.co_positions()}
    exact = [
        node for node in found if isinstance(node, ast.Lambda) and (node.body.lineno, node.body.col_offset) in starts
    ]
    for node in exact or found:
        code.take(file, node)
    return function.__name__


def _held_by(function: FunctionType) -> list[object]:
    """What it closes over and its defaults; and with no file to read them from, the global names that it uses."""
    held = [getattr(function, "__wrapped__", None)]
    if _file_of(function) or _was_typed(function):
        steps = _instructions(function.__code__)
        counters = {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name in (name for name in cells if name not in counters):
            with contextlib.suppress(ValueError):  # not yet assigned
                held.append(cells[name].cell_contents)
        held += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        if _was_typed(function):
            used = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
            held += [function.__globals__.get(name) for name in used if name not in counters]
    return [each for each in held if not isinstance(each, list | dict)] + _loop_values(function)


def _loop_values(function: FunctionType) -> list[object]:
    """Of a script's `for setting in ...`, where they are global: the code is the same in each round."""
    file = _file_of(function) if function.__module__ == "__main__" else None
    loops = [each.target for each in ast.walk(parse(file)) if isinstance(each, ast.For)] if file else []
    names = {each.id for target in loops for each in ast.walk(target) if isinstance(each, ast.Name)}
    used = {step.argval for step in _instructions(function.__code__) if step.opname == "LOAD_GLOBAL"} if names else ()
    return [function.__globals__.get(name) for name in sorted(names.intersection(used))]


def _instructions(code: CodeType) -> list[dis.Instruction]:
    nested = (step for each in code.co_consts if inspect.iscode(each) for step in _instructions(each))
    return [*dis.get_instructions(code), *nested]


def _was_typed(function: FunctionType) -> bool:
    """At a prompt or in a notebook."""
    file = function.__code__.co_filename
    return bool(re.fullmatch(r"<(?!frozen).*>", file)) or not Path(file).is_file()


def _file_of(value: Any) -> Path | None:
    """If it is the user's own, or a built-in task's."""
    with contextlib.suppress(OSError, TypeError):
        file = Path(inspect.getfile(value)).resolve()
        if file.suffix == ".py" and file.is_file() and (is_users(file) or "benchmarks" in file.parts):
            return file
    return None
