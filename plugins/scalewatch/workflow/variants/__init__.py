"""Judges one variant against another, and tells variants apart in findings."""
