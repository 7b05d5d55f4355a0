"""Without these, irkit would be wrong. `tests/test_xdsl_fixes.py` shows each fault in xDSL itself."""
