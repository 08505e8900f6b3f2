"""Choosing the size of a production run."""
