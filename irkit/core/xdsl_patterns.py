"""xDSL's folders and rewrite patterns as rewrites for our driver, which gives them locations and a limit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import UnknownLoc
from xdsl.folder import Folder
from xdsl.ir import Operation, OpResult
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import ConstantLike, HasCanonicalizationPatternsTrait, HasFolder

from irkit.core.builder import ops_within
from irkit.core.rewrite import Change, Rewrite
from irkit.core.xdsl_fixes import may_fold, operands_of

Pattern = Callable[[Operation, PatternRewriter], object]


def canonicalizations(context: Context, cls: type[Operation]) -> list[Rewrite]:
    """What xDSL's `canonicalize` would try on an op of this class."""
    patterns: list[tuple[str, Pattern]] = []
    if cls.has_trait(HasFolder, value_if_unregistered=False) and not cls.has_trait(ConstantLike):
        patterns.append(("fold", partial(_fold, Folder(context))))
    traits = [trait for trait in cls.traits if isinstance(trait, HasCanonicalizationPatternsTrait)]
    for trait in sorted(traits, key=lambda trait: type(trait).__name__):  # they come in a set
        patterns += [(type(pattern).__name__, pattern.match_and_rewrite) for pattern in trait.get_patterns(cls)]
    recorder = _Recorder()
    return [Rewrite(name, partial(recorder.fire, pattern)) for name, pattern in patterns]


def _fold(folder: Folder, op: Operation, rewriter: PatternRewriter) -> None:
    if may_fold(op):
        folder.replace_with_fold(op, rewriter)


class _Recorder:
    """Listens to a rewriter, which is kept for as long as the patterns change nothing."""

    def __init__(self) -> None:
        self.op: Operation | None = None
        self.change = Change([], [])

    def fire(self, pattern: Pattern, op: Operation) -> Change | None:
        if self.op is None:
            self.op, self.rewriter = op, PatternRewriter(op)
            self.rewriter.operation_insertion_handler.append(self.inserted)
            self.rewriter.operation_modification_handler.append(self.modified)
            self.rewriter.operation_removal_handler.append(self.removed)
        elif op is not self.op:
            self.op = self.rewriter.current_operation = op
            self.rewriter.insertion_point, self.rewriter.name_hint = InsertPoint.before(op), None
        pattern(op, self.rewriter)
        if not self.rewriter.has_done_action:
            return None
        change, self.change, self.op = self.change, Change([], []), None
        for new in change.new:
            if isinstance(new.location, UnknownLoc):
                new.location = op.location
        if op.parent:
            change.new.append(op)
        return change

    def inserted(self, op: Operation) -> None:
        self.change.new.extend([op, *ops_within(op)])

    def modified(self, op: Operation) -> None:
        self.change.affected.append(op)

    def removed(self, op: Operation) -> None:
        self.change.affected.extend(value.op for value in operands_of(op) if isinstance(value, OpResult))
