"""The study file, the project's words as types, and errors."""
