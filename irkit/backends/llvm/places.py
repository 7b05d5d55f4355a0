"""LLVM's assembly, with the place that each instruction comes from. A line table carries the places through LLVM.

The other machine dialects need none of this: their last IR is their code, an op for each instruction or statement.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from irkit.backends.llvm.native import parse
from irkit.backends.llvm.text import print_llvm
from irkit.passes.set_target import target_of

_UNIT = """!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "places", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
"""


def assembly_lines(module: ModuleOp, number_of: Callable[[Operation], int]) -> list[tuple[str, int]]:
    if not module.ops or any(op.dialect_name() != "llvm" for op in module.ops):
        return []
    functions: list[str] = []

    def annotate(op: Operation) -> str:
        if op.regions:
            functions.append(f'!{len(functions) + 4} = distinct !DISubprogram(name: "f", type: !3, unit: !0')
            return f" !dbg !{len(functions) + 3}"
        return f", !dbg !DILocation(line: {number_of(op)}, scope: !{len(functions) + 3})"

    text = print_llvm(module, annotate) + _UNIT
    text += "".join(f"{function}, file: !1, spFlags: DISPFlagDefinition)\n" for function in functions)
    target, parsed = parse(text, target_of(module))
    lines, place = [], 0
    for line in target.emit_assembly(parsed).split("\n"):
        if match := re.match(r"\s*\.loc\s+\d+ (\d+)", line):
            place = int(match[1])
        elif re.match(r"\s*\.section\s+\.debug", line):
            break
        elif re.match(r"\s+[a-z]", line):
            lines.append((line.expandtabs(8), place))
        elif line.endswith(":") and not re.match(r"\.?L(tmp|func|CPI)", line):
            lines.append((line, 0))
    return lines
