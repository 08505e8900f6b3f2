"""The git mirror and commit order."""
