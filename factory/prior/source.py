"""Digests of Python source that change only when the code does: comments, docstrings and layout do not count."""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from factory.errors import FactoryError

Definition = tuple[str, str]  # a module, and a name at its top level


class Lookup(NamedTuple):
    """How a definition is found at run time, where no name in the source shows it."""

    found_by: str | None  # a string that stands for it
    finds: set[str]  # the strings by which it finds others


@dataclass(eq=False)
class Statement:
    """One statement at the top level of a module. An import of several names is one statement for each."""

    module: str
    defines: set[str]
    is_import: bool = False
    code: str = ""
    imports: set[str] = field(default_factory=set)  # the dotted names that it imports, which may be relative
    local_names: set[str] = field(default_factory=set)  # the names of its own module that it may read
    foreign_names: set[str] = field(default_factory=set)  # the names of any module that it may read
    decorators: set[str] = field(default_factory=set)  # the names in those that it has
    computed_calls: set[str] = field(default_factory=set)  # the methods whose first argument is not a literal


def code_digest(paths: Iterable[Path]) -> str:
    """The SHA-256 of the code in these files. It is the same on every version of Python."""
    return digest_of(statement for path in paths for statement in statements_of(path.name, path))


def digest_of(statements: Iterable[Statement]) -> str:
    return hashlib.sha256("\n".join(f"{each.module} {each.code}" for each in statements).encode()).hexdigest()


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FactoryError(f"cannot read {path}: {error.strerror}") from None


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(read_source(path), path)
    except SyntaxError as error:
        raise FactoryError(f"{path} is not valid Python: {error.msg} (line {error.lineno})") from None


def statements_of(module: str, path: Path) -> Iterator[Statement]:
    for node in _parse(path).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, dotted in zip(node.names, _dotted_names(node), strict=True):
                bound = alias.asname or alias.name.partition(".")[0]
                yield Statement(module, {bound}, bound != "*", f"{dotted} {bound}", {dotted}, set(), {alias.name})
        elif not _is_docstring(node):
            statement = Statement(module, _defined_names(node), decorators=_decorator_names(node))
            statement.code = _describe(node, statement)
            yield statement


def code_in_use(
    files: Mapping[str, Path], used: Collection[Definition], unused: Mapping[Definition, Lookup], users: Container[str]
) -> list[Statement]:
    """The statements of `files`, by module, without the `unused` definitions and whatever they alone need.

    Names are matched by spelling, so a doubt keeps a statement. The modules of `users` get more doubt than ours.
    """
    statements = [statement for module in sorted(files) for statement in statements_of(module, files[module])]
    by_name = defaultdict(list)
    for statement in statements:
        for name in statement.defines:
            by_name[name].append(statement)
    for (module, name), lookup in unused.items():
        for statement in [statement for statement in by_name[name] if statement.module == module]:
            statement.foreign_names.update(f'"{text}"' for text in lookup.finds)
            by_name[f'"{lookup.found_by}"'] += [statement] * bool(lookup.found_by)
    imports_everything = {statement.module for statement in by_name["*"]}

    def needed_by(roots: Iterable[Statement]) -> set[Statement]:
        found, waiting = set(), list(roots)
        while waiting:
            if (statement := waiting.pop()) not in found:
                found.add(statement)
                if statement.is_import:
                    module, _, name = next(iter(statement.imports)).rpartition(".")
                    if exact := [other for other in by_name[name] if other.module == module]:
                        waiting += exact
                        continue
                anywhere = statement.module in imports_everything
                for name in statement.local_names:
                    waiting += [other for other in by_name[name] if other.module == statement.module]
                    waiting += [other for other in by_name[name] if anywhere and not other.is_import]
                for name in statement.foreign_names:
                    if statement.module in users:  # a string may name a function, for getattr
                        waiting += [other for other in by_name[name.strip('"')] if _is_users_definition(other, users)]
                    waiting += [other for other in by_name[name] if not other.is_import or _renames(other, name)]
        return found

    def named(definitions: Collection[Definition]) -> list[Statement]:
        return [statement for module, name in definitions for statement in by_name[name] if statement.module == module]

    suspects = needed_by(named(unused))
    # A user's own decorator may file a function where any code can find it.
    filing = {name for each in statements if _is_users_definition(each, users) for name in each.defines}
    suspects -= {each for each in suspects if each.module in users and each.decorators & filing} - set(named(unused))
    others = [statement for statement in statements if statement not in suspects and not statement.is_import]
    kept = needed_by([*named(used), *others])
    return [statement for statement in statements if statement in kept]


def _is_users_definition(statement: Statement, users: Container[str]) -> bool:
    return statement.module in users and not statement.is_import


def _renames(statement: Statement, name: str) -> bool:
    return name not in statement.foreign_names


def _dotted_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return ["." * node.level + ".".join(filter(None, [node.module, alias.name])) for alias in node.names]


def _defined_names(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    names = [name for target in targets for name in (target.elts if isinstance(target, ast.Tuple) else [target])]
    return {name.id for name in names if isinstance(name, ast.Name)}


def _decorator_names(node: ast.stmt) -> set[str]:
    inside = [part for decorator in getattr(node, "decorator_list", ()) for part in ast.walk(decorator)]
    return {part.id if isinstance(part, ast.Name) else getattr(part, "attr", "") for part in inside}


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _describe(node: Any, statement: Statement) -> str:
    """Like `ast.dump`, without the empty fields that differ between Pythons. It notes the names that it meets."""
    if isinstance(node, list):
        return " ".join([_describe(item, statement) for item in node if not _is_docstring(item)])
    if isinstance(node, ast.Name):
        statement.local_names.add(node.id)
        return node.id
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str):
            statement.foreign_names.add(f'"{node.value}"')
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return str(node)
    if isinstance(node, ast.Attribute):
        statement.foreign_names.add(node.attr)
    elif isinstance(node, ast.Import | ast.ImportFrom):
        statement.foreign_names.update(alias.name for alias in node.names)
        statement.imports.update(_dotted_names(node))
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if not (node.args and isinstance(node.args[0], ast.Constant)):
            statement.computed_calls.add(node.func.attr)
    elif isinstance(node, ast.JoinedStr):  # some Pythons put empty strings between the parts of an f-string
        node.values = [part for part in node.values if not (isinstance(part, ast.Constant) and not part.value)]
    fields = [f"{name}={_describe(value, statement)}" for name in node._fields if (value := getattr(node, name, None))]
    return f"{type(node).__name__}({', '.join(fields)})"
