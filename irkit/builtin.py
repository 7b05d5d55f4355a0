"""Registers irkit's own dialects, passes, pipelines, targets and output formats, just as a plugin does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache

from irkit.core.extensions import installed_plugins
from irkit.core.registry import Registry, Table

DIALECTS = {
    "builtin": "xdsl.dialects.builtin:Builtin",
    "func": "xdsl.dialects.func:Func",
    "irkit": "irkit.dialects.irkit:IRKIT",
    "stablehlo": "irkit.dialects.stablehlo:STABLEHLO",
    "chlo": "irkit.dialects.stablehlo:CHLO",
    "sdy": "irkit.dialects.stablehlo:SDY",
    "tn": "irkit.dialects.tn:TN",
    "kern": "irkit.dialects.kern:KERN",
    "uop": "irkit.dialects.uop:UOP",
    "llvm": "irkit.dialects.llvm:LLVM",
    "c": "irkit.dialects.c:C",
    "opencl": "irkit.dialects.opencl:OPENCL",
    "cuda": "irkit.dialects.cuda:CUDA",
    "mach": "irkit.dialects.mach:MACH",
    "arm64": "irkit.dialects.arm64:ARM64",
    "rdna3": "irkit.dialects.rdna3:RDNA3",
}

PASSES = {
    "stablehlo-to-tn": "irkit.lowering.stablehlo:StablehloToTn",
    "set-target": "irkit.passes.set_target:SetTarget",
    "mark-arguments": "irkit.passes.mark_arguments:MarkArguments",
    "separate-constants": "irkit.lowering.constants:SeparateConstants",
    "tune": "irkit.frontend.tune_pass:Tune",
    "canonicalize": "irkit.passes.canonicalize:Canonicalizer",
    "cse": "irkit.passes.cse:CSE",
    "dce": "irkit.passes.dce:DCE",
    "pack-weights": "irkit.passes.pack_weights:PackWeights",
    "prefetch": "irkit.passes.prefetch:Prefetch",
    "update-in-place": "irkit.passes.in_place:UpdateInPlace",
    "reorder": "irkit.passes.reorder:Reorder",
    "split-reductions": "irkit.passes.split_reductions:SplitReductions",
    "fuse": "irkit.lowering.fuse:Fuse",
    "schedule": "irkit.passes.schedule:SchedulePass",
    "fuse-products": "irkit.passes.fuse_products:FuseProducts",
    "skip-masked": "irkit.passes.skip_masked:SkipMasked",
    "unroll-matrices": "irkit.lowering.linearize.fallback:UnrollMatrices",
    "lower-serial": "irkit.lowering.serial:LowerSerial",
    "plan-memory": "irkit.lowering.plan_memory:PlanMemory",
    "linearize": "irkit.lowering.linearize:Linearize",
    "forward-patches": "irkit.lowering.forward_patches:ForwardPatches",
    "inline-launches": "irkit.lowering.inline_launches:InlineLaunches",
    "promote-buffers": "irkit.passes.loops.promote:PromoteBuffers",
    "unroll-turns": "irkit.passes.loops.unroll:UnrollTurns",
    "transpose-columns": "irkit.passes.loops.columns:TransposeColumns",
    "count-loops": "irkit.passes.loops.count:CountLoops",
    "count-turns": "irkit.passes.loops.turns:CountTurns",
    "pipeline-loads": "irkit.passes.pipeline_loads:PipelineLoads",
    "insert-barriers": "irkit.passes.barriers:InsertBarriers",
    "fit-device": "irkit.lowering.fit_device:FitDevice",
    "simplify-index": "irkit.passes.simplify_index:SimplifyIndex",
    "expand-math": "irkit.passes.math:ExpandMath",
    "licm": "irkit.passes.licm:Licm",
    "scalarize": "irkit.passes.scalarize:Scalarize",
    "unroll": "irkit.passes.unroll:Unroll",
    "strength-reduce": "irkit.passes.strength_reduce:StrengthReduce",
    "legalize": "irkit.lowering.legalize:Legalize",
    "uop-to-llvm": "irkit.lowering.uop_to_llvm:UopToLlvm",
    "uop-to-opencl": "irkit.lowering.uop_to_c:UopToOpenCL",
    "uop-to-cuda": "irkit.lowering.uop_to_c:UopToCuda",
    "uop-to-arm64": "irkit.lowering.uop_to_arm64:UopToArm64",
    "arm64-abi": "irkit.passes.arm64.abi:Arm64Abi",
    "arm64-peephole": "irkit.passes.arm64.peephole:Arm64Peephole",
    "arm64-schedule": "irkit.passes.arm64.schedule:Arm64Schedule",
    "uop-to-rdna3": "irkit.lowering.uop_to_rdna3:UopToRdna3",
    "rdna3-combine": "irkit.passes.rdna3.combine:Rdna3Combine",
    "rdna3-interleave": "irkit.passes.rdna3.interleave:Rdna3Interleave",
    "rdna3-loads": "irkit.passes.rdna3.loads:Rdna3Loads",
    "rdna3-flatten": "irkit.passes.rdna3.flatten:Rdna3Flatten",
    "rdna3-dual": "irkit.passes.rdna3.dual:Rdna3Dual",
    "rdna3-waits": "irkit.passes.rdna3.waits:Rdna3Waits",
    "rdna3-delay": "irkit.passes.rdna3.delay:Rdna3Delay",
    "rdna3-branches": "irkit.passes.rdna3.branches:Rdna3Branches",
    "liveness": "irkit.passes.liveness:LivenessPass",
    "regalloc": "irkit.passes.regalloc:Regalloc",
    "check-regalloc": "irkit.passes.regalloc:CheckRegalloc",
}

_TO_C = ("lower-to-uop", "pipeline-loads", "legalize", "fit-device", "cse")
PIPELINES = {
    "lower-to-interp": ["stablehlo-to-tn"],
    "lower-to-kern": [
        *("stablehlo-to-tn", "canonicalize", "cse", "unroll-turns", "transpose-columns", "separate-constants"),
        *("split-reductions", "pack-weights", "update-in-place", "reorder", "count-turns", "fuse"),
    ],
    "lower-to-uop": [
        *("lower-to-kern", "schedule", "fuse-products", "skip-masked", "unroll-matrices"),
        *("lower-serial", "plan-memory", "linearize", "insert-barriers"),
        *("forward-patches", "inline-launches", "promote-buffers", "count-loops"),
        *("simplify-index", "expand-math", "scalarize", "licm", "dce"),
    ],
    "lower-to-llvm": ["set-target", "lower-to-uop", "prefetch", "legalize", "uop-to-llvm"],
    "lower-to-opencl": ["set-target{default=opencl}", *_TO_C, "uop-to-opencl"],
    "lower-to-cuda": ["set-target{default=sm_90}", *_TO_C, "uop-to-cuda"],
    "lower-to-arm64": [
        *("set-target{default=arm64}", "lower-to-uop", "unroll", "strength-reduce"),
        *("legalize{has=safe-division,vector-shifts,saturating-casts}", "uop-to-arm64"),
        *("arm64-abi", "arm64-peephole", "arm64-schedule", "regalloc"),
    ],
    "lower-to-rdna3": [
        *("set-target{default=gfx1100}", "lower-to-uop", "unroll", "strength-reduce"),
        *("legalize{has=safe-division,saturating-casts}", "fit-device", "uop-to-rdna3"),
        *("rdna3-combine", "rdna3-interleave", "rdna3-loads", "regalloc"),
        *("rdna3-flatten", "rdna3-dual", "rdna3-waits", "rdna3-delay", "rdna3-branches"),
    ],
}

TARGETS = {
    "interp": "irkit.backends.interp:TARGET",
    "llvm": "irkit.backends.llvm:TARGET",
    "opencl": "irkit.backends.opencl:TARGET",
    "cuda": "irkit.backends.cuda:TARGET",
    "arm64": "irkit.backends.arm64:TARGET",
    "rdna3": "irkit.backends.rdna3.target:TARGET",
}

EMITTERS = {"mlir": "irkit.core.text:print_ir", "dot": "irkit.analysis.dataflow:print_dot"}


def register(registry: Registry) -> None:
    tables: list[tuple[Table, Mapping[str, object]]] = [
        (registry.dialects, DIALECTS),
        (registry.passes, PASSES),
        (registry.pipelines, PIPELINES),
        (registry.targets, TARGETS),
        (registry.emitters, EMITTERS),
    ]
    for table, entries in tables:
        for name, entry in entries.items():
            table.add(name, entry)


def registry_with(plugins: Iterable[str]) -> Registry:
    """What irkit and the installed plugins offer, and these plugins too."""
    register(registry := Registry())
    for plugin in (*installed_plugins(), *plugins):
        from irkit.core.plugins import load_plugin  # it imports xDSL, which listing our own names does not need

        load_plugin(registry, plugin)
    return registry


@cache
def default_registry() -> Registry:
    return registry_with(())
