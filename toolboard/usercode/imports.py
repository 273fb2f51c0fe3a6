"""Finds the user's own files behind an import, without running anything. Installed packages are not theirs."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_OURS = Path(__file__).resolve().parent.parent
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()

Import = ast.Import | ast.ImportFrom


def is_users(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (installed or path.is_relative_to(_STANDARD) or path.is_relative_to(_OURS))


def parse(path: Path) -> ast.Module:
    """Empty for a file that cannot be read: importing it will say why."""
    try:
        return _parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


@lru_cache(maxsize=128)
def _parse(source: bytes) -> ast.Module:
    return ast.parse(source)


def imported_files(path: Path, statement: Import, alias: ast.alias) -> Iterator[tuple[str, Path, str | None]]:
    """Each module that importing `alias` runs, with its file, and the one name that is taken from it, if only one."""
    if isinstance(statement, ast.Import):
        level, parts, name = 0, alias.name.split("."), None
    else:
        level, parts, name = statement.level, (statement.module or "").split("."), alias.name
    parts = list(filter(None, parts))
    if level:
        roots = list(path.parents)[level - 1 : level]
    elif parts[0] in sys.stdlib_module_names or parts[0] == "toolboard":
        return
    else:
        roots = [path.parent, *(Path(each).resolve() for each in sys.path)]
    root = next((each for each in roots if level or _holds(each, parts)), None)
    if root is None or not (level or is_users(root / parts[0])):
        return
    if name and (file := _file_of(root, [*parts, name])):
        parts, name = [*parts, name], None
    for length in range(0 if level else 1, len(parts) + 1):
        if file := _file_of(root, parts[:length]):
            whole = length == len(parts)
            yield "." * level + ".".join(parts[:length]), file, (None if name == "*" else name) if whole else ""


def modules_of(path: Path) -> dict[str, Path]:
    """All the user's own modules that a file imports, at any depth, by the name under which they are imported."""
    found: dict[str, Path] = {}
    waiting, seen = [path], {path}
    while waiting:
        file = waiting.pop()
        for statement in (node for node in ast.walk(parse(file)) if isinstance(node, Import)):
            for module, imported, _ in (
                each for name in statement.names for each in imported_files(file, statement, name)
            ):
                if imported not in seen:
                    seen.add(imported)
                    waiting.append(imported)
                    found[_absolute_name(module, file, found)] = imported
    return found


def _absolute_name(module: str, importer: Path, known: dict[str, Path]) -> str:
    """It stays relative where the importer has no name of its own, as in a task's folder."""
    name = next((name for name, file in known.items() if file == importer), None)
    if not module.startswith(".") or name is None:
        return module
    rest = module.lstrip(".")
    up = len(module) - len(rest) - (importer.name == "__init__.py")
    return ".".join([*name.split(".")[: -up or None], *filter(None, [rest])])


def _holds(root: Path, parts: list[str]) -> bool:
    return bool(_file_of(root, parts[:1]) or _file_of(root, parts) or any(root.joinpath(*parts).glob("*.py")))


def _file_of(root: Path, parts: list[str]) -> Path | None:
    place = root.joinpath(*parts)
    files = [place / "__init__.py", *([place.with_name(f"{place.name}.py")] if parts else [])]
    return next((file for file in files if file.is_file()), None)
