"""What a target is, and what every compiled program has in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from irkit.backends.float_mode import in_default_mode
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine, host
from irkit.core.signature import ArrayType, Signature

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


class KernelTime(NamedTuple):
    """How often a call of the program launches a kernel, and the time and the work of one launch."""

    name: str
    launches: int
    seconds: float
    flops: int
    bytes: int


class Program:
    """Call it with NumPy arrays. It returns one array, or a tuple of several."""

    cacheable = False
    """Whether it can be pickled, and is worth it."""
    tuned_ir: str | None = None
    """After tuning, the program with its winning schedules."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    def __call__(self, *args: Any) -> Any:
        results = self.run(self.checked(args))
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """`inputs` have been checked. The results are new arrays, or donated inputs."""
        raise NotImplementedError

    def keep(self, constants: Mapping[int, np.ndarray]) -> None:
        """Every later call has these arguments, unchanged, so a device need not be sent them again."""

    def profile(self, inputs: Sequence[np.ndarray], runs: int) -> list[KernelTime]:
        """Run several times, timing each kernel. A target that has no kernels to time returns none."""
        return []

    def checked(self, args: Sequence[Any]) -> list[np.ndarray]:
        """The arguments as contiguous, aligned arrays in native byte order."""
        expected = len(self.signature.inputs)
        if len(args) != expected:
            fault = f"argument {len(args)} is missing" if len(args) < expected else f"argument {expected} is extra"
            raise IrkitError(f"{fault}: the program takes {expected} and was given {len(args)}")
        pairs = enumerate(zip(args, self.signature.inputs))
        return self.safe_to_overwrite([self.argument(f"argument {n}", *pair) for n, pair in pairs])

    def argument(self, what: str, value: Any, type: ArrayType) -> Any:
        """A target may take other arrays than NumPy's."""
        return as_array(what, value, type)

    def safe_to_overwrite(self, arrays: list[Any]) -> list[np.ndarray]:
        """A donated array that is read-only, or that another argument can see, is replaced by a copy."""
        for n in self.signature.donated:
            others = arrays[:n] + arrays[n + 1 :]
            if not arrays[n].flags.writeable or any(np.may_share_memory(arrays[n], other) for other in others):
                arrays[n] = arrays[n].copy()
        return arrays


_number = in_default_mode(np.array)


def require_type(what: str, array: Any, type: ArrayType) -> None:
    dtype, shape = type
    if array.dtype != dtype and array.dtype != dtype.newbyteorder():
        raise IrkitError(f"{what} has dtype {array.dtype}, but the program takes {dtype}")
    if array.shape != shape:
        raise IrkitError(f"{what} has shape {array.shape}, but the program takes {shape}")


def as_array(what: str, value: Any, type: ArrayType) -> np.ndarray:
    dtype = type.dtype
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and value.mask.any():
        raise IrkitError(f"{what} has masked elements, which a program cannot skip: give them a value with .filled()")
    try:
        # A Python number has no width of its own, so it takes the argument's if it is of the right kind.
        fits = value.__class__ in {"b": (bool,), "i": (int,), "u": (int,)}.get(dtype.kind, (int, float))
        array = _number(value, dtype) if fits else np.asarray(value)
    except (ValueError, TypeError, OverflowError) as error:
        raise IrkitError(f"{what} is not an array of {dtype}: {error}") from None
    require_type(what, array, type)
    if array.dtype is dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.require(array, dtype, ["C", "A"]).view(dtype)


class Misfit(IrkitError):
    """A device has turned out to take less than its description says. `limits` are fields of a truer one."""

    def __init__(self, message: str, **limits: int) -> None:
        super().__init__(message)
        self.limits = limits


class Target(NamedTuple):
    """All that the rest of irkit knows of a target. A dialect with the target's name holds its code. Where a function
    is wanted, `emitters`, `places` and `overlapped` also take a `module:attribute` string, imported when first used."""

    pipeline: str
    """Takes IR at any level to what `load` takes."""
    load: Callable[[ModuleOp], Program]
    on_device: Callable[[str | None], Target] | None = None
    """If it has several devices: the same target on one of them, by default the first."""
    machine: Machine | Callable[[], Machine] | None = None
    """For modules that describe none. By default it is this machine."""
    emitters: Mapping[str, Any] = {}
    """For `--emit`: by the name of each format, a function from a lowered module to text or bytes."""
    cache_key: Callable[[], str] | None = str
    """What else its code depends on, beyond the machine and Python files. None turns the cache off."""
    stands_in: Callable[[Machine], Machine | None] | None = None
    """For `--verify-semantics`: if it can quickly run `kern` and `uop` meant for a machine, as which machine."""
    places: Any = None
    """For `--html-report`, if its last IR is not its code: from a module and a numbering of ops, numbered lines."""
    overlapped: Any = None
    """If it can start on code while its own pipeline still runs: a function that gives a context for the compilation.
    The context's value stands in for `load`, and gives programs that are ready at the context's end."""
    devices: Callable[[], Sequence[tuple[str, Machine]]] | None = None
    """For `--list-devices`: the title and the description of each."""

    def default_machine(self) -> Machine:
        return self.machine() if callable(self.machine) else self.machine or host()

    def on(self, device: str | None, name: str) -> Target:
        if not self.on_device and device is not None:
            raise IrkitError(f"the target '{name}' has no devices to choose from")
        return self.on_device(device) if self.on_device else self
