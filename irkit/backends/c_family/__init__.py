"""Printing kernels in the languages of the C family."""
