"""Descriptions of CPUs and GPUs. Loading a cached program needs them, so nothing here imports xDSL."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

from irkit.core.diagnostics import IrkitError
from irkit.core.threads import default_threads

KIB = 1024


class Machine(NamedTuple):
    """What schedules and instruction selection may assume. Cache sizes are bytes for each core."""

    triple: str
    features: str
    """Those that change the code we generate, separated by spaces: LLVM's names for a CPU, or `DEVICE_FEATURES`."""
    vector_bits: int
    """0 if it has no vectors."""
    registers: int
    l1: int
    l2: int
    threads: int
    """Cores, or a device's compute units."""
    group_size: int = 1
    """The most work-items that a group may have. With more than one, the machine gets the schedules for a GPU."""
    local_bytes: int = 0
    """The local memory of a group. A CPU has no limit, which is written 0."""
    argument_bytes: int = 0
    """How much a kernel's arguments may take, at eight bytes each, or 0 for no limit."""

    # The rates that the cost model works with. The defaults are those of a recent x86 core.
    issue: int = 2
    """Vector operations that a core starts in a cycle, and as many loads. On a GPU, those of single work-items."""
    latency: int = 4
    """Cycles before the result of an operation can be used."""
    gather_cycles: int = 2
    """For each lane of a vector whose elements are not neighbours in memory."""
    l2_rate: int = 64
    """Bytes that reach a core from its second-level cache in a cycle."""
    memory_rate: int = 20
    """The same from beyond that cache, while all cores read."""
    launch_cycles: int = 60
    fork_cycles: int = 2500
    """For handing out a launch's tasks to other cores, and waiting for them."""
    longest_vector: int = 4
    """The registers that the back end makes of one long vector, interleaving their operations to hide latency."""
    broadcasts: int = 1
    """1 if a scalar goes from memory to all lanes as an operand. Otherwise each takes a register."""
    resident_items: int = 1024
    resident_bytes: int = 64 * KIB
    """The work-items and the local memory that a GPU's compute unit holds at once, over all its groups."""

    @property
    def is_gpu(self) -> bool:
        return self.group_size > 1

    def lacks(self, feature: str) -> bool:
        """For one of `DEVICE_FEATURES`, which go without saying on a CPU."""
        return self.local_bytes > 0 and not self.has(feature)

    @property
    def has_ldexp(self) -> bool:
        return self.has("avx512f")

    @property
    def mask_cycles(self) -> int:
        """For storing only some lanes of a vector, which is slow without mask registers."""
        return 0 if self.has("avx512f") else 20

    @property
    def converts_f16(self) -> bool:
        """Whether it has instructions between f16 and f32, as every device does."""
        return self.local_bytes > 0 or self.has("f16c") or self.has("neon")

    @property
    def arch(self) -> str:
        return arch_of(self.triple)

    @property
    def is_darwin(self) -> bool:
        return "-apple-" in self.triple

    def has(self, feature: str) -> bool:
        return feature in self.features.split()


def arch_of(triple: str) -> str:
    return triple.partition("-")[0].replace("arm64", "aarch64")


_X86, _AVX2 = "x86_64-unknown-linux-gnu", "avx2 fma f16c bmi2"
_NEON_RATES = {"longest_vector": 1, "broadcasts": 0, "l2_rate": 32, "memory_rate": 12}
_GPU_RATES = {"issue": 64, "latency": 16, "memory_rate": 8, "launch_cycles": 8000, "fork_cycles": 0}

PRESETS = {
    "avx512": Machine(_X86, f"{_AVX2} avx512f avx512vl avx512bw avx512dq", 512, 32, 48 * KIB, 1024 * KIB, 2),
    "avx2": Machine(_X86, _AVX2, 256, 16, 32 * KIB, 512 * KIB, 2),
    "sse2": Machine(_X86, "", 128, 16, 32 * KIB, 256 * KIB, 2),
    "neon": Machine("aarch64-unknown-linux-gnu", "neon", 128, 32, 64 * KIB, 1024 * KIB, 2, **_NEON_RATES),
}
"""The best of each architecture first."""

OPENCL_TRIPLE = "spir64-unknown-unknown"
DEVICE_FEATURES = "fp64 exact-division images"
"""f64 arithmetic, correctly rounded f32 division and square roots, and `image2d_t`."""

DRIVER_BYTES = KIB
"""Of a group's local memory, left to an OpenCL driver. Some keep a kernel's arguments or its barriers there."""

DEVICES = {
    "gpu": Machine(
        OPENCL_TRIPLE,
        DEVICE_FEATURES,
        128,
        128,
        32 * KIB,
        64 * KIB,
        32,
        256,
        32 * KIB - DRIVER_BYTES,
        1024,
        **_GPU_RATES,
    ),
    "gfx1100": Machine(
        "amdgcn-amd-amdhsa",
        "fp64 exact-division wmma unaligned",
        128,
        256,
        32 * KIB,
        64 * KIB,
        48,
        256,
        64 * KIB,
        **_GPU_RATES,
    ),
    "sm_90": Machine(
        "nvptx64-nvidia-cuda",
        "fp64 exact-division shuffles mma",
        vector_bits=128,
        registers=255,
        l1=128 * KIB,
        l2=384 * KIB,
        threads=132,
        group_size=1024,
        local_bytes=48 * KIB,
        argument_bytes=4096,
        issue=128,
        l2_rate=24,
        memory_rate=12,
        launch_cycles=3000,
        resident_items=2048,
        resident_bytes=228 * KIB,
    ),
}
"""`gpu` is a discrete GPU with the least local memory and argument space that OpenCL allows. `sm_90` is an H100.
`wmma` and `mma` are layouts of `uop.wave_product`, `shuffles` is `uop.wave_swap`, and `unaligned` says that a vector
moves to or from global memory in one piece wherever it lies."""


@cache
def _host_cpu() -> tuple[str, frozenset[str]]:
    from llvmlite import binding

    triple = binding.get_process_triple()
    if arch_of(triple) == "aarch64":  # every one has NEON, and LLVM cannot list features on every system
        return triple, frozenset(["neon"])
    return triple, frozenset(name for name, present in binding.get_host_cpu_features().items() if present)


def missing_here(machine: Machine) -> list[str]:
    """What this CPU lacks to run code for that one."""
    triple, features = _host_cpu()
    return [machine.arch] if machine.arch != arch_of(triple) else sorted(set(machine.features.split()) - features)


@cache
def _host_caches() -> dict[str, int]:
    """Only Linux says. Elsewhere the preset's sizes stand."""
    sizes = {}
    for entry in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        level, kind = (entry.with_name(name).read_text().strip() for name in ("level", "type"))
        if level in ("1", "2") and kind != "Instruction":
            sizes[f"l{level}"] = int(entry.read_text().strip().removesuffix("K")) * KIB
    return sizes


def host() -> Machine:
    """With a thread for each core that this process may use."""
    triple, caches = _host_cpu()[0], _host_caches()
    machine = next((preset for preset in PRESETS.values() if not missing_here(preset)), None)
    if not machine:
        raise IrkitError(f"irkit generates code for x86_64 and aarch64, not for {triple}")
    l1, l2 = caches.get("l1", machine.l1), caches.get("l2", machine.l2)
    return machine._replace(triple=triple, l1=l1, l2=l2, threads=default_threads())
