"""Mutants of a function's code: one operator, constant or call in it is changed."""

import ast
import copy
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_OPERATORS: dict[type, list[type]] = {
    **{ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.And: [ast.Or], ast.Or: [ast.And]},
    **{ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt], ast.Gt: [ast.GtE, ast.Lt], ast.GtE: [ast.Gt]},
    **{ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.In: [ast.NotIn], ast.NotIn: [ast.In]},
}
_NAMES = {
    **{"min": ["max"], "max": ["min"], "start": ["end"], "end": ["start"]},
    **{"lstrip": ["rstrip", "strip"], "rstrip": ["lstrip", "strip"], "startswith": ["endswith"]},
    **{"removeprefix": ["lstrip", "removesuffix"], "removesuffix": ["removeprefix"]},
}
_STRINGS = {"": [" "], " ": [""], "replace": ["ignore"], "\ufffd": ["", "?"], "surrogateescape": ["replace"]}


@dataclass(frozen=True)
class CodeMutant:
    """A function, with other code for it. Its results are stored under its `repr`, which is its name."""

    name: str
    function: Any = field(repr=False)
    code: CodeType = field(repr=False)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Inside the block, every call of the function runs the mutant."""
        original, self.function.__code__ = self.function.__code__, self.code
        try:
            yield
        finally:
            self.function.__code__ = original


def called_by(run: Callable[[], object], files: set[str]) -> set[CodeType]:
    """Returns the code of the functions in these files that `run` calls."""
    called: set[CodeType] = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code) if frame.f_code.co_filename in files else None)
    try:
        run()
    finally:
        sys.setprofile(None)
    return called


def code_mutants(function: Any) -> Iterator[CodeMutant]:
    """Yields each single change of a function's body. A function that uses `super` or a closure has none."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef)
    definition.decorator_list = []
    body = [node for statement in definition.body for node in ast.walk(statement)]
    for node in body if not function.__code__.co_freevars else ():
        for changed in _changes(node):
            module = ast.Module([copy.deepcopy(definition, {id(node): changed})], [])
            compiled = compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec")
            code = [
                c for c in compiled.co_consts if isinstance(c, CodeType) and c.co_name == definition.name
            ][-1]
            place = (
                f"{function.__qualname__}, line {getattr(node, 'lineno', 0)}:{getattr(node, 'col_offset', 0)}"
            )
            yield CodeMutant(
                f"{place}: {ast.unparse(node)[:50]!a} as {ast.unparse(changed)[:50]!a}", function, code
            )


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def but(**fields: object) -> ast.AST:
        changed = copy.deepcopy(node)
        vars(changed).update(fields)
        return changed

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op):
            yield from (but(op=other()) for other in _OPERATORS.get(type(op), ()))
        case ast.Compare(ops=[first, *rest]):
            yield from (but(ops=[other(), *rest]) for other in _OPERATORS.get(type(first), ()))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield copy.deepcopy(operand)
        case ast.IfExp(body=body, orelse=orelse):
            yield from map(copy.deepcopy, (body, orelse))
        case ast.Constant(value=bool(value)):
            yield but(value=not value)
        case ast.Constant(value=int(value)):
            yield from (but(value=value + step) for step in (1, -1))
        case ast.Constant(value=str(value)):
            yield from (but(value=other) for other in _STRINGS.get(value, ()))
        case ast.Name(id=name, ctx=ast.Load()):
            yield from (but(id=other) for other in _NAMES.get(name, ()))
        case ast.Attribute(attr=name, ctx=ast.Load()):
            yield from (but(attr=other) for other in _NAMES.get(name, ()))
