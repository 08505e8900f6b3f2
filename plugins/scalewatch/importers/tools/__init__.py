"""One reader for each tool's own format."""
