"""Searches a benchmark's parameters."""
