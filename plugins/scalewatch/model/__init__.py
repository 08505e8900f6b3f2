"""The glossary's words as types, the home's folders, and errors."""
