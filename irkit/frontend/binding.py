"""Programs whose constant arguments are given once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from irkit.backends.program import KernelTime, Program, as_array
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import ArrayType, Signature


def is_frozen(array: Any) -> bool:
    """Whether nothing can write an array. A read-only view may still change through the memory that it views."""
    while isinstance(array, np.ndarray):
        if array.flags.writeable:
            return False
        array = array.base
    try:
        return memoryview(array.obj if type(array) is memoryview else array).readonly
    except TypeError:  # the array owns its memory, or the owner offers no way to write it
        return True


def snapshot(array: np.ndarray) -> np.ndarray:
    """An array that keeps the values that this one has now. Read-only ones, such as mapped files, are not copied."""
    if is_frozen(array):
        return array
    copy = array.copy("K")
    copy.flags.writeable = False
    return copy


class Compiled(NamedTuple):
    """What a compilation gives, and the cache keeps. It does not depend on the values of constant arguments.

    Values are numbered: the source's arguments, then `data`, then the results of `prepare`."""

    signature: Signature
    """The source's."""
    main: Program
    main_inputs: Sequence[int]
    data: Sequence[np.ndarray] = ()
    prepare: Program | None = None
    prepare_inputs: Sequence[int] = ()
    tuned_ir: str | None = None

    def bind(self, constants: Mapping[int, Any]) -> Program:
        count = len(self.signature.inputs)
        values: list[Any] = [
            as_array(f"constant argument {n}", constants[n], type) if n in constants else None
            for n, type in enumerate(self.signature.inputs)
        ]
        passed = {n for n in range(count) if n not in constants}
        is_ready = passed.isdisjoint(self.prepare_inputs) and passed.issubset(self.main_inputs)
        for n in constants.keys() & self.main_inputs if is_ready else constants:  # the others are read only now
            values[n] = snapshot(values[n])
        if not is_ready:
            program: Program = BoundProgram(Unprepared(self), values)
        elif constants or self.data:
            program = BoundProgram(self.main, self.arguments(values))
        else:
            program = self.main
        program.tuned_ir = self.tuned_ir
        return program

    def arguments(self, given: Sequence[Any]) -> list[Any]:
        """Those of `main`, from the source's."""
        values = [*given, *(np.require(array, None, ["C", "A"]) for array in self.data)]
        if self.prepare:
            values += self.prepare.run(self.prepare.checked([values[n] for n in self.prepare_inputs]))
        return [values[n] for n in self.main_inputs]


class Unprepared(Program):
    """For IR that says an argument is constant, when the caller passes it all the same. Each call prepares anew."""

    def __init__(self, compiled: Compiled) -> None:
        super().__init__(compiled.signature)
        self._compiled = compiled

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        main = self._compiled.main
        return main.run(main.checked(self._compiled.arguments(inputs)))


class BoundProgram(Program):
    """A program with some of its arguments filled in. The others, which are None here, keep their order."""

    def __init__(self, program: Program, arguments: Sequence[np.ndarray | None]) -> None:
        self._program, self._open = program, [n for n, value in enumerate(arguments) if value is None]
        inputs, outputs, donated = program.signature
        self._arguments = [x if x is None else as_array("a constant", x, type) for x, type in zip(arguments, inputs)]
        program.keep({n: x for n, x in enumerate(self._arguments) if x is not None})
        open_types = tuple(inputs[n] for n in self._open)
        super().__init__(Signature(open_types, outputs, tuple(self._open.index(n) for n in donated)))

    def argument(self, what: str, value: Any, type: ArrayType) -> Any:
        return self._program.argument(what, value, type)

    def safe_to_overwrite(self, arrays: list[Any]) -> list[np.ndarray]:
        """That is done once they are all there."""
        return arrays

    def _all(self, inputs: Sequence[np.ndarray]) -> list[Any]:
        arguments = self._arguments.copy()
        for n, array in zip(self._open, inputs):
            arguments[n] = array
        return arguments

    def __call__(self, *args: Any) -> Any:
        """The program checks the arguments. Only if it finds fault do we, since it numbers them differently."""
        try:
            return self._program(*self._all(args if len(args) == len(self._open) else self.checked(args)))
        except IrkitError as error:
            failure = error
        self.checked(args)
        raise failure

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._program.run(self._program.safe_to_overwrite(self._all(inputs)))

    def profile(self, inputs: Sequence[np.ndarray], runs: int) -> list[KernelTime]:
        return self._program.profile(self._program.safe_to_overwrite(self._all(inputs)), runs)
