"""From the bytes that people save to text."""

import codecs
import json


def _as_windows_letters(error: UnicodeError) -> tuple[str, int]:
    """Reads bytes that are not UTF-8 as spreadsheets on Windows save them."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_letters)


def decode(content: bytes) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or Windows-1252."""
    return content.decode(json.detect_encoding(content), "windows-1252")
