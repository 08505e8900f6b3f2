"""The scheduler of a machine that has none: its jobs take turns."""
