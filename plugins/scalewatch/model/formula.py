"""Arithmetic and conditions written in a study file."""

FormulaText = str
