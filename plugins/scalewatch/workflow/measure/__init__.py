"""Measures a run's plan, and stores the results."""
