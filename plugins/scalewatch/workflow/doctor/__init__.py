"""Checks that a cluster can run a study."""
