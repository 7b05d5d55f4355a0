"""Without these, irkit would only be slower. `tests/test_xdsl_fixes.py` checks that they change no result."""
