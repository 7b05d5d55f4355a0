"""Machine code as a Python callable."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from irkit.backends.arrays import aligned_empty, allocator
from irkit.backends.llvm.native import Library
from irkit.backends.llvm.runtime import runtime
from irkit.backends.program import KernelTime, Program
from irkit.backends.stopping import run_stoppably
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import LAUNCH, ArrayType, Signature, dtype_named

_BYTES = np.dtype(np.uint8)
_Launch = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)


class Kernel(NamedTuple):
    symbol: str
    name: str
    flops: int
    bytes: int


class MachineCode(NamedTuple):
    objects: Sequence[bytes]
    entry: str
    signature: Signature
    arena_bytes: int
    kernels: Sequence[Kernel]


def _with_shared_dtypes(types: Sequence[ArrayType]) -> tuple[ArrayType, ...]:
    """Native code compares dtypes by address, and unpickling makes copies of them."""
    return tuple(ArrayType(dtype_named(dtype.name), shape) for dtype, shape in types)


class NativeProgram(Program):
    cacheable = True

    def __init__(self, code: MachineCode) -> None:
        inputs, outputs, donated = code.signature
        super().__init__(Signature(_with_shared_dtypes(inputs), _with_shared_dtypes(outputs), donated))
        self._code, self._aliases = code, self.signature.aliases
        self._allocators = [
            (lambda: None) if n in self._aliases else allocator(shape, dtype)
            for n, (dtype, shape) in enumerate(self.signature.outputs)
        ]
        self._arenas: list[np.ndarray] = []
        """Those not in use. There are as many as there have been calls at one time."""
        if code.objects:
            self.link(code.objects)

    def link(self, objects: Sequence[bytes]) -> None:
        """A program that was made before its objects were ready can be called after this."""
        self._code = self._code._replace(objects=objects)
        self._library, self._enter = self._load(runtime().stoppable_launch, [])

    def __reduce__(self) -> tuple[Any, ...]:
        return NativeProgram, (self._code,)

    def _load(self, launch: int, exports: Sequence[str]) -> tuple[Any, Callable[..., bool]]:
        library = Library(self._code.objects, [self._code.entry, *exports], {LAUNCH: launch})
        arrays = [*self.signature.inputs, *self.signature.outputs, ArrayType(_BYTES, (self._code.arena_bytes,))]
        return library, runtime().entrance(library[self._code.entry], arrays, set(self._aliases.values()))

    def __call__(self, *args: Any) -> Any:
        results = self._call(self._enter, args)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._call(self._enter, inputs)

    def _call(self, enter: Callable[..., bool], args: Sequence[Any]) -> list[np.ndarray]:
        """Native code checks the arguments. Only if it finds fault does Python look, to convert them or to complain."""
        try:
            results: list[Any] = [allocate() for allocate in self._allocators]
            try:
                arena = self._arenas.pop()
            except IndexError:
                arena = aligned_empty((self._code.arena_bytes,), _BYTES)
        except MemoryError as error:
            raise IrkitError(f"out of memory: {error}") from None
        for result, home in self._aliases.items() if len(args) == len(self.signature.inputs) else ():
            results[result] = args[home]
        if not enter(*args, *results, arena):
            args = self.checked(args)
            for result, home in self._aliases.items():
                results[result] = args[home]
            if not enter(*args, *results, arena):
                raise AssertionError("checked arguments were refused")
        self._arenas.append(arena)
        return results

    def profile(self, inputs: Sequence[np.ndarray], runs: int) -> list[KernelTime]:
        """The same machine code, linked to a launcher that looks at the clock."""
        launch, times = _Launch(runtime().launch), dict[int, list[float]]()

        @_Launch
        def timed(kernel: int, *rest: int) -> None:
            start = time.perf_counter()
            launch(kernel, *rest)
            times.setdefault(kernel, []).append(time.perf_counter() - start)

        symbols = [kernel.symbol for kernel in self._code.kernels]
        library, enter = self._load(ctypes.cast(timed, ctypes.c_void_p).value or 0, symbols)
        turns = list(range(runs))

        def work() -> None:
            for _ in turns:
                self._call(enter, inputs)

        run_stoppably(work, turns.clear)  # on this thread, a KeyboardInterrupt would be lost in the launcher
        kernels = {library[kernel.symbol]: kernel for kernel in self._code.kernels}
        return [
            KernelTime(kernels[address].name, len(each) // runs, float(np.median(each)), *kernels[address][2:])
            for address, each in times.items()
        ]
