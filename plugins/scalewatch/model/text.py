"""From the bytes that people save to text."""

import codecs
import json

# Spreadsheets on Windows save these, and a byte that is not UTF-8 is nearly always one of them.
codecs.register_error(
    "windows-1252",
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[attr-defined]
)


def decode(content: bytes) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or Windows-1252."""
    return content.decode(json.detect_encoding(content), "windows-1252")
