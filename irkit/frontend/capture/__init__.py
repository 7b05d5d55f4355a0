"""Sees what a function does besides computing on arrays: what it reads from outside, calls, draws and changes.

The function never touches the world. It runs as a copy whose globals and cells are mirrors, and whose syntax tree is
rewritten (`rewrite`) so that attributes, items and calls go through hooks (`access`, `calls`). Each value from outside
is let in by `outside`, which knows its path: an array becomes an input of the program, and anything else a guard in the
script. Changes are recorded, and the script makes them on each call (`finish`). `unseen` covers the code that cannot be
rewritten, and `staging` runs it all.
"""
