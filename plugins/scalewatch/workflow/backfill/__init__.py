"""Measures old commits."""
