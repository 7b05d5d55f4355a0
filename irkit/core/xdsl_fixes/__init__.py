"""Every use of xDSL's private names, which is why its version is pinned exactly.

`faults` works around its faults and gaps, and each workaround can go once xDSL mends that. `speedups` does what xDSL
does, in less time. It builds on `faults`, which knows nothing of it.
"""

# ruff: noqa: F401

from irkit.core.xdsl_fixes.faults.attributes import resource_bytes
from irkit.core.xdsl_fixes.faults.ir import (
    LenientContext,
    location_at,
    parse_defined_value,
    parse_value_name,
    rewind,
    same_regions,
    token_text,
    unregistered_attribute,
)
from irkit.core.xdsl_fixes.speedups import formats
from irkit.core.xdsl_fixes.speedups.folds import may_fold
from irkit.core.xdsl_fixes.speedups.ir import append_op, create_op, operands_of, ops_of, successors_of
from irkit.core.xdsl_fixes.speedups.ops import QuickOperation
from irkit.core.xdsl_fixes.speedups.traits import CHECKS_DOMINANCE
