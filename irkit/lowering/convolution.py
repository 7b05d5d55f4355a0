"""Convolutions with padding and a spread input, as in a transposed convolution, without multiplying the zeros between.

Along an axis whose elements are `spread` apart, the outputs fall into phases, and each phase meets elements only at
some of the taps. It is then a dense convolution with those taps. Neighbouring phases that read the same elements are
one convolution, in which they are further output features.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from math import gcd, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from irkit.dialects import tn
from irkit.dialects.tn.movement import window_count
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import DType, dtype_of, shape_of, size_of

MOST_CONVOLUTIONS, MOST_PHASES = 16, 4096
"""Beyond these, compiling the phases would cost more than the zeros do."""
WORTH_ANOTHER_CONVOLUTION = 1.25
"""A factor of work along one axis."""


class Window(NamedTuple):
    """How a filter moves along one axis."""

    stride: int = 1
    dilation: int = 1
    spread: int = 1
    low: int = 0
    high: int = 0


class Run(NamedTuple):
    """Neighbouring phases that read the same elements."""

    first_taps: list[int]
    taps: int
    first_element: int


class Phases:
    """The phases of one axis. Output `turn * count + phase - skipped` is that phase's result for that turn."""

    def __init__(self, window: Window, extent: int, size: int) -> None:
        self.window, self.extent, self.size = window, extent, size
        stride, dilation, spread, low, high = window
        self.outputs = window_count(low + (extent - 1) * spread + 1 + high, size, stride, dilation)
        self.count, self.stride = spread // gcd(spread, stride), stride // gcd(spread, stride)
        self.tap_step, self.dilation = spread // gcd(spread, dilation), dilation // gcd(spread, dilation)
        changes = (n for n in range(self.count) if self.first(-n)[1] != self.first(-n - 1)[1])
        self.skipped = next(changes, 0)  # so that a turn's phases begin at the same element
        if self.turns > WORTH_ANOTHER_CONVOLUTION * -(-self.outputs // self.count):
            self.skipped = 0

    @property
    def turns(self) -> int:
        return -(-(self.outputs + self.skipped) // self.count)

    def first(self, output: int) -> tuple[int, int | None]:
        """The first tap at which an output meets an element, if there is one, and that element."""
        stride, dilation, spread, low, _ = self.window
        start, common = output * stride - low, spread // self.tap_step
        if start % common:
            return self.size, None
        tap = -start // common * pow(self.dilation, -1, self.tap_step) % self.tap_step
        return tap, (start + tap * dilation) // spread

    def runs(self) -> list[Run]:
        def reading(phase: tuple[int, int | None]) -> tuple[int, int]:
            taps = len(range(phase[0], self.size, self.tap_step))
            return (taps, phase[1] or 0) if taps else (0, 0)

        phases = [self.first(n - self.skipped) for n in range(self.count)]
        return [Run([tap for tap, _ in members], *key) for key, members in groupby(phases, reading)]

    def elements(self, run: Run) -> range:
        """From the first that a run reads to the last. Some may be padding."""
        reach = (self.turns - 1) * self.stride + (run.taps - 1) * self.dilation + 1
        return range(run.first_element, run.first_element + reach)

    @cached_property
    def padding(self) -> tuple[int, int]:
        """Enough for every run, so that the input is padded only once."""
        read = [self.elements(run) for run in self.runs() if run.taps] or [range(self.extent)]
        return -min(x.start for x in read), max(x.stop for x in read) - self.extent


def _dense(
    b: TensorBuilder, x: SSAValue, w: SSAValue, windows: Sequence[Window], groups: int, accumulator: DType
) -> SSAValue:
    stride, dilation, spread, low, high = ([window[n] for window in windows] for n in range(len(Window._fields)))
    x = b.pad(x, b.constant(0, dtype_of(x)), [0, *low, 0], [0, *high, 0], [0, *(n - 1 for n in spread), 0])
    return b.contraction(tn.Conv, x, w, accumulator, stride=stride, dilation=dilation, groups=groups)


def _filter_of(b: TensorBuilder, w: SSAValue, axes: Sequence[Phases], runs: Sequence[Run], groups: int) -> SSAValue:
    """`[tap..., input, group * phase... * output]`. Later phases begin at earlier taps."""
    rank, (inputs, outputs) = len(axes), shape_of(w)[-2:]
    taps, counts = [run.taps for run in runs], [len(run.first_taps) for run in runs]
    w = b.windows(w, [*taps, 1, 1], [1] * (rank + 2), [*(axis.tap_step for axis in axes), 1, 1])
    steps = [run.first_taps[0] - run.first_taps[1] if len(run.first_taps) > 1 else 1 for run in runs]
    start, stop = [run.first_taps[-1] for run in runs], [run.first_taps[0] + 1 for run in runs]
    w = b.slice(w, [*start, *[0] * (rank + 4)], [*stop, *shape_of(w)[rank:]], [*steps, *[1] * (rank + 4)])
    w = b.reshape(b.flip(w, range(rank)), [*counts, inputs, groups, outputs // groups, *taps])
    w = b.permute(w, [*range(rank + 3, 2 * rank + 3), rank, rank + 1, *range(rank), rank + 2])
    return b.reshape(w, [*taps, inputs, prod(counts) * outputs])


def _run_of_phases(
    b: TensorBuilder,
    x: SSAValue,
    w: SSAValue,
    axes: Sequence[Phases],
    runs: Sequence[Run],
    groups: int,
    accumulator: DType,
) -> SSAValue:
    """`[batch, turn, phase, turn, phase, ..., group, output]`, from the padded input."""
    rank, batch, outputs = len(axes), shape_of(x)[0], shape_of(w)[-1]
    shape = [batch, *(axis.turns for axis in axes), groups, *(len(run.first_taps) for run in runs), outputs // groups]
    if all(run.taps for run in runs):
        start = [axis.padding[0] + axis.elements(run).start for axis, run in zip(axes, runs)]
        stop = [axis.padding[0] + axis.elements(run).stop for axis, run in zip(axes, runs)]
        x = b.slice(x, [0, *start, 0], [batch, *stop, shape_of(x)[-1]])
        windows = [Window(axis.stride, axis.dilation) for axis in axes]
        result = b.reshape(_dense(b, x, _filter_of(b, w, axes, runs, groups), windows, groups, accumulator), shape)
    else:
        result = b.constant(0, accumulator, shape)
    pairs = [axis for n in range(1, rank + 1) for axis in (n, n + rank + 1)]
    return b.permute(result, [0, *pairs, rank + 1, 2 * rank + 2])


def convolve(
    b: TensorBuilder, x: SSAValue, w: SSAValue, windows: Sequence[Window], groups: int, accumulator: DType
) -> SSAValue:
    """Like `tn.conv`, of `[batch, space..., feature]` by `[space..., input, output]`."""
    spread = max((window.spread for window in windows), default=1)
    if not 1 < spread <= MOST_PHASES or not size_of(x) or not size_of(w):
        return _dense(b, x, w, windows, groups, accumulator)
    axes = list(map(Phases, windows, shape_of(x)[1:], shape_of(w)))
    runs = [axis.runs() for axis in axes]
    if not all(axis.outputs for axis in axes) or prod(map(len, runs)) > MOST_CONVOLUTIONS:
        return _dense(b, x, w, windows, groups, accumulator)
    low, high = zip(*(axis.padding for axis in axes))
    x = b.pad(x, b.constant(0, dtype_of(x)), [0, *low, 0], [0, *high, 0])

    def joined(chosen: Sequence[Run]) -> SSAValue:
        if len(chosen) == len(axes):
            return _run_of_phases(b, x, w, axes, chosen, groups, accumulator)
        return b.concat([joined([*chosen, run]) for run in runs[len(chosen)]], 2 * len(chosen) + 2)

    batch, outputs = shape_of(x)[0], shape_of(w)[-1]
    result = b.reshape(joined([]), [batch, *(axis.turns * axis.count for axis in axes), outputs])
    start, stop = [axis.skipped for axis in axes], [axis.skipped + axis.outputs for axis in axes]
    return b.slice(result, [0, *start, 0], [batch, *stop, outputs])
