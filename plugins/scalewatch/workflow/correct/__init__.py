"""Corrections of the history. Each is a new row, and can be undone."""
