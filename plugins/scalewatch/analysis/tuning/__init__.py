"""Searching a space of configurations for time, energy or any other objective."""
