"""The Python packages that a commit asks for: reading, resolving and fetching them."""
