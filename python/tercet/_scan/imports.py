"""The user's modules that a function imports as it runs. They are found without running them."""

from __future__ import annotations

import dis
import functools
import importlib.machinery
import importlib.util
import sysconfig
import types
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any


def is_installed(module: str, home: str) -> bool:
    """Whether a module in this file or folder is a library's, and not the user's."""
    is_packaged = "-packages" in home or home.startswith(sysconfig.get_path("stdlib"))
    return is_packaged or module.partition(".")[0] == "tercet"


def imported(code: types.CodeType, package: str | None) -> dict[str, types.CodeType | None]:
    """Return the code of each such module, and of those that it imports in turn."""
    found: dict[str, types.CodeType | None] = {}
    waiting = list(_named(code, package))
    while waiting:
        for spec in _specs(waiting.pop()):
            if spec.name not in found:
                found[spec.name] = own = _code(spec)
                waiting += _named(own, spec.parent) if own else ()
    return found


@functools.lru_cache(maxsize=1024)
def _named(code: types.CodeType, package: str | None) -> tuple[str, ...]:
    """Return all that may be a module in the import statements of some code."""
    names: list[str] = []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            try:
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
            except ImportError:
                continue
            names += name, *(f"{name}.{member}" for member in members.argval or ())
    for part in code.co_consts:
        if isinstance(part, types.CodeType):
            names += _named(part, package)
    return tuple(names)


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Yield the user's packages that lead to a module, and then the module."""
    top, *inner = name.split(".")
    try:
        spec = None if top == "__main__" else importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return
    while spec:
        folders = list(spec.submodule_search_locations or ())
        home = spec.origin if spec.has_location else next(iter(folders), None)
        if not home or is_installed(top, home):
            return
        yield spec
        if not inner:
            return
        # Under its full name, a folder without __init__.py would need its parent imported.
        part, parent = inner.pop(0), spec.name
        if spec := importlib.machinery.PathFinder.find_spec(part, folders):
            spec.name = f"{parent}.{part}"


def _code(spec: ModuleSpec) -> types.CodeType | None:
    """The source is compiled anew, since bytecode can outlive an edit made within a second."""
    loader: Any = spec.loader
    if not isinstance(loader, importlib.machinery.SourceFileLoader):
        return None
    try:
        return compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)
    except (OSError, SyntaxError):
        return None
