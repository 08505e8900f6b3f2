"""Names the commit behind a regression."""
