"""Readers for other tools' result files."""
