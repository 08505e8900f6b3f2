"""Pure functions on arrays and frames: scaling, changes, verdicts and search."""
