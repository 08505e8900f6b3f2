"""Profiles a launch: where each rank spends the timed region, by call stack."""
