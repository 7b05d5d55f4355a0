"""Passes that turn a loop of small launches into a loop of plain code."""
