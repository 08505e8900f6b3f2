"""The static site, its publishing, and the exported tables."""
