"""The operations that `tn` has no op for, each written once, in NumPy's notation. Readers map their names to these.

A formula takes `Tensor`s, and then builds `tn` ops, or plain arrays, and then computes. Its operands have one element
type unless it says otherwise. Keyword-only parameters are plain numbers.
"""

from irkit.lowering.formulas import arithmetic, bits
from irkit.lowering.formulas.tensor import UFUNCS, Tensor

__all__ = ["UFUNCS", "Tensor", "arithmetic", "bits"]
