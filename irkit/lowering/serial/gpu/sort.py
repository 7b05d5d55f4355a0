"""`tn.sort` by a network. Only what the body compares is moved about, and the elements are fetched at the end."""

from __future__ import annotations

from xdsl.ir import SSAValue

from irkit.core.diagnostics import explain
from irkit.core.index import Index
from irkit.dialects import tn
from irkit.dialects.types import dtype_of, integer
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term
from irkit.lowering.serial.gpu.launches import Launches
from irkit.lowering.serial.gpu.network import Network, Sink, Source
from irkit.lowering.serial.gpu.orders import Compared, Order, Packed, by_key, counter_for
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.sort.keys import Sorting


def _by_body(op: tn.Sort, length: int) -> tuple[Order, list[int]]:
    """With the numbers of the inputs that the body reads."""
    body, count = op.body.block, len(op.inputs)
    read = [n for n in range(count) if body.args[n].first_use or body.args[count + n].first_use]

    def precedes(b: UopBuilder, *lots: Values) -> SSAValue:
        given = [dict(zip(read, lot)) for lot in lots]
        args = [lot.get(n) or b.constant(0, dtype_of(x)) for lot in given for n, x in enumerate(op.inputs)]
        return b.replay(body, args)[0]

    return Compared([dtype_of(op.inputs[n]) for n in read], precedes, length), read


def lower_sort(op: tn.Sort, launches: Launches) -> Values:
    explain(op, "this sort is done by a network that groups share")
    s = Sorting(op, launches.machine)
    key, is_its_own_key = s.key, s.key is not None and s.key.is_the_element and len(op.results) == 1
    order, compared = _by_body(op, s.length)
    if key:
        signed = integer(key.dtype.bits)
        order = Packed(signed, signed.bits, 0) if is_its_own_key else by_key(signed, signed.bits, s.length)

    def read(k: SerialKernel, inputs: Values, line: Index, at: Index) -> Values:
        elements = [k.memory.load(x, s.address(s.line(line), at, s.length), ()) for x in inputs]
        values = [key.of(k.b, elements).value] if key else [elements[n] for n in compared]
        return order.word(k.b, values, Term(k.b, k.memory.value(at, counter_for(s.length))))

    def write(k: SerialKernel, buffers: Values, line: Index, at: Index, word: Values) -> None:
        values, position = order.parts(k.b, word)
        if key and is_its_own_key:
            element = key.usual_element(Term(k.b, values[0]), dtype_of(buffers[-1]))
            k.memory.store(element.value, buffers[-1], s.address(s.line(line), at, s.kept), ())
        else:
            s.deliver(k, s.line(line), at, position, buffers=buffers)

    sink = Sink(() if is_its_own_key else op.inputs, op.result_types, s.kept, write, s.inner > 1)
    return Network(launches, order, s.lines, s.length).sort(Source(op.inputs, read, s.inner > 1), sink)
