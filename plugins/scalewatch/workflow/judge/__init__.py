"""Turns measurements into verdicts and findings."""
