"""Plots as files, drawn without a browser."""
