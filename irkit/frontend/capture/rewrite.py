"""Rewrites a function so that what it does to objects goes through hooks. Lines and columns stay as they are.

    self.count += 1                         hooks.target(self).count += 1
    y = helper(x, cfg["rate"]) + table      y = hooks.opened(hooks.callee(helper)(x, hooks.on(cfg)["rate"])) + ...

An object from outside stays closed for as long as it is only subscripted, asked for an attribute, named or passed on,
so that just the parts that are read are guarded. Any other use opens it: see `outside`.
"""

from __future__ import annotations

import ast
import copy
from functools import lru_cache
from types import CodeType
from typing import Any

from irkit.frontend.capture.source import codes_within, compiled, source_of

HOOKS = "__irkit__"
"""The global that holds them."""
_RENAMED = "__traced__"
"""The function's own name must go on meaning what it did."""


def _hook(name: str, argument: ast.expr) -> ast.expr:
    call = ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), [argument], [])
    for node in (call, call.func, call.func.value):  # type: ignore[attr-defined]
        ast.copy_location(node, argument)
    return call


class _Rewriter(ast.NodeTransformer):
    """`visit` gives an expression whose value is open."""

    def closed(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Attribute | ast.Subscript):
            node.value = _hook("on" if isinstance(node.ctx, ast.Load) else "target", self.closed(node.value))
            if isinstance(node, ast.Subscript):
                node.slice = self.visit(node.slice)
            return node
        if isinstance(node, ast.Call):
            node.func = _hook("callee", self.closed(node.func))
            node.args = [self.closed(argument) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = self.closed(keyword.value) if keyword.arg else self.visit(keyword.value)
            return node
        return node if isinstance(node, ast.Name) else self.visit(node)

    def opened(self, node: ast.expr) -> ast.expr:
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return _hook("opened", self.closed(node)) if is_read else self.closed(node)

    visit_Name = visit_Attribute = visit_Subscript = visit_Call = opened

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if not all(isinstance(target, ast.Name) for target in node.targets):
            return self.generic_visit(node)
        node.value = self.closed(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        read = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
        return [ast.copy_location(ast.Assign([node.target], self.opened(read)), node), node]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        """Patterns hold no calls, so they are as good as code with no source."""
        node.subject = _hook("matched", self.visit(node.subject))
        for case in node.cases:
            pattern, case.pattern = case.pattern, ast.MatchAs()
            self.generic_visit(case)
            case.pattern = pattern
        return node


@lru_cache(maxsize=1024)
def _rewritten(code: CodeType, file: str) -> CodeType | None:
    """Equal code objects may be from different files."""
    if not (source := source_of(code)):
        return None
    node: Any = copy.deepcopy(source.node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.name, node.decorator_list, node.returns = _RENAMED, [], None
    node = _Rewriter().generic_visit(node)
    # The scopes around it give its free variables and its private names their meanings again.
    # Mangling drops a class's leading underscores, and with them its name hides no global.
    body = f"class ___{source.class_name}: pass" if source.class_name else "pass"
    outer: Any = ast.parse(f"def outer({', '.join(code.co_freevars)}):\n {body}").body[0]
    (outer.body[0] if source.class_name else outer).body = [node if isinstance(node, ast.stmt) else ast.Expr(node)]
    codes = codes_within(compiled([ast.fix_missing_locations(outer)], code))
    found = next(each for each in codes if each.co_name in (_RENAMED, "<lambda>"))
    return found.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def rewritten(code: CodeType) -> CodeType | None:
    """None if the source cannot be had."""
    try:
        return _rewritten(code, code.co_filename)
    except RecursionError:  # an expression of hundreds of terms
        return None
