"""The part of a user's code that something depends on: the top-level statements that it can reach, across files.

Comments and layout never count. In doubt a statement is taken in, since a missed edit would mix two versions' scores.
"""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from toolboard.usercode.imports import Import, imported_files, parse

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_WRITES = re.compile(r"[wa][bt]?\+?|rb?\+b?|write\w*|dump|save|to_(?:csv|excel|parquet|json)")


@dataclass
class Slice:
    ignored: Collection[str] = ()
    """Arguments of `Task(...)` that do not count, nor does what only they use."""
    _taken: dict[Path, list[ast.AST]] = field(default_factory=dict)
    _names: dict[Path, set[str]] = field(default_factory=dict)

    def take(self, file: Path, node: ast.AST) -> None:
        """The node, and all that it uses."""
        if node in self._taken.setdefault(file, []):
            return
        self._taken[file].append(node)
        local = _local_uses(node)
        for part in self._walk(node):
            if isinstance(part, ast.Name) and part not in local:
                self.take_name(file, part.id)
            elif isinstance(part, Import):
                for alias in part.names:
                    self._follow(file, part, alias)

    def take_name(self, file: Path, name: str) -> None:
        """Every statement that defines or changes it, and those that run the file's own functions for their effects."""
        if name in self._names.setdefault(file, set()):
            return
        self._names[file].add(name)
        statements = _statements(file)
        changes = {name, *(f"{each.name}()" for each in statements if isinstance(each, _DEFINITIONS))}
        for statement in statements:
            if isinstance(statement, Import):
                for alias in statement.names:
                    if (alias.asname or alias.name.partition(".")[0]) in (name, "*") and alias not in self._taken.get(
                        file, ()
                    ):
                        self._taken.setdefault(file, []).append(alias)
                        self._follow(file, statement, alias)
            elif not changes.isdisjoint(_changes(statement)):
                self.take(file, statement)

    def take_file(self, file: Path) -> None:
        for statement in _statements(file):
            self.take(file, statement)

    def shape(self) -> list[object]:
        """As JSON data that is the same on every machine, wherever the files lie."""
        in_order = (sorted(nodes, key=_position) for nodes in self._taken.values())
        return [[self._shape(node) for node in nodes] for nodes in in_order if nodes]

    @property
    def is_more_than_a_function(self) -> bool:
        return sum(not isinstance(node, ast.alias) for nodes in self._taken.values() for node in nodes) > 1

    def texts(self) -> set[str]:
        return {part.value for part in self._parts() if isinstance(part, ast.Constant) and isinstance(part.value, str)}

    @property
    def may_write(self) -> bool:
        """Whether it seems to write a file: it has a mode of `open` for that, or calls the likes of `to_csv`."""
        names = {part.attr for part in self._parts() if isinstance(part, ast.Attribute)}
        return any(_WRITES.fullmatch(each) for each in names | self.texts())

    def _parts(self) -> Iterator[ast.AST]:
        return (part for nodes in self._taken.values() for node in nodes for part in self._walk(node))

    def _follow(self, file: Path, statement: Import, alias: ast.alias) -> None:
        for _, imported, name in imported_files(file, statement, alias):
            if name is None:
                self.take_file(imported)
            else:
                self.take_name(imported, name)

    def _fields(self, node: ast.AST) -> Iterator[tuple[str, object]]:
        """Empty ones are left out, as each version of Python adds some."""
        is_task = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Task"
        for name, value in ast.iter_fields(node):
            if is_task and name == "keywords":
                value = [each for each in value if each.arg not in self.ignored]
            if value is not None and value != [] and name != "ctx":
                yield name, value

    def _walk(self, node: object) -> Iterator[ast.AST]:
        if isinstance(node, ast.AST):
            yield node
            node = [value for _, value in self._fields(node)]
        for child in node if isinstance(node, list) else ():
            yield from self._walk(child)

    def _shape(self, node: object) -> object:
        if isinstance(node, ast.AST):
            return [type(node).__name__, {name: self._shape(value) for name, value in self._fields(node)}]
        return [self._shape(each) for each in node] if isinstance(node, list) else ascii(node)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _statements(file: Path) -> list[ast.stmt]:
    """Without the docstring, and what runs only in a script."""
    return [
        statement
        for statement in parse(file).body
        if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        and not (isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'")
    ]


@lru_cache(maxsize=4096)
def _local_uses(node: ast.AST) -> frozenset[ast.Name]:
    """Where a function's body uses one of its own arguments or variables, whatever the file has by that name."""
    uses: set[ast.Name] = set()
    for function in (each for each in ast.walk(node) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)):
        body = [part for statement in function.body for part in ast.walk(statement)]
        own = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
        assigned = (target for each in function.body if isinstance(each, ast.Assign) for target in each.targets)
        own |= {each.id for each in assigned if isinstance(each, ast.Name)}
        own -= {name for each in body if isinstance(each, ast.Global) for name in each.names}
        uses |= {each for each in body if isinstance(each, ast.Name) and each.id in own}
    return frozenset(uses)


@lru_cache(maxsize=4096)
def _changes(statement: ast.stmt) -> frozenset[str]:
    return frozenset(_changed_by(statement))


def _changed_by(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds or may alter. NAME() stands for a call that is made only for its effect."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
        yield from (_root(each) for each in node.decorator_list if "." in ast.unparse(each))
        yield from (f"{_root(each)}()" for each in node.decorator_list if isinstance(each, ast.Name | ast.Call))
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield f"{node.value.func.id}()" if isinstance(node.value.func, ast.Name) else _root(node.value.func)
    elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and not isinstance(node, ast.Tuple | ast.List):
        yield _root(node)
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _changed_by(child)


def _root(node: ast.AST) -> str:
    """`a` in `a.b[c].d()`."""
    return next((each.id for each in sorted(ast.walk(node), key=_position) if isinstance(each, ast.Name)), "")
