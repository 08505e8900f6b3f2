"""`scalewatch demo`."""
