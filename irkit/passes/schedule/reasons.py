"""A schedule's estimate in words, for `--remarks`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from irkit.analysis.cost import Estimate


def reasons(estimate: Estimate, others: Sequence[Estimate]) -> Iterator[str]:
    machine, tasks = estimate.machine, estimate.tasks
    if machine.is_gpu:
        yield f"{tasks} groups, whose tiles take {estimate.scratch_bytes:,} bytes of local memory"
    else:
        yield f"{tasks} tasks for {machine.threads} threads" if tasks > 1 else "one task"
    yield (
        f"about {estimate.cycles:,.0f} cycles, for {estimate.operations:,} operations, {sum(estimate.l2_bytes):,.0f} "
        f"bytes from the second-level cache and {sum(estimate.memory_bytes):,.0f} from beyond it"
    )
    if others:
        yield f"the best of {len(others)} other schedules takes {others[0].cycles:,.0f}"
    _, (nest, block, _, _) = max(zip(estimate.work, estimate.nests), key=lambda pair: pair[0])
    along = " and ".join(name for name, cut in block.items() if cut.width > 1)
    yield f"vectors run along {along}" if along else "no axis suits vectors"
    if nest.reductions and not machine.is_gpu:
        lanes = nest.lanes(machine)
        rows = prod(cut.step for axis, cut in block.items() if cut.width == 1 and axis in nest.stage.spatial)
        vectors = max((-(-cut.step // min(cut.width, lanes)) for cut in block.values() if cut.width > 1), default=1)
        if nest.hottest.stage.contracts and rows > 1:
            yield f"{rows} rows by {vectors} vectors share loads in registers"
        else:
            yield f"{rows * vectors} accumulators hide the latency of the reduction"
    for placed in estimate.nests:
        if site := estimate.plans[placed.nest.stage.name].site:
            times = placed.visits.times * prod(placed.visits.means.values()) / placed.nest.stage.size
            often = f", where each element is computed {times:.1f} times" if times > 1.05 else ""
            yield f"'{placed.nest.stage.name}' takes {estimate.tile_bytes(placed):,} bytes at {site}{often}"
