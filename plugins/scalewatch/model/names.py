"""Names that are safe as file names, whatever text they derive from."""

import hashlib
import json
import re


def digest(*parts: object, length: int = 10) -> str:
    """Returns a short, stable fingerprint of JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def file_name(text: str) -> str:
    """Returns the text itself where it is plain, else a readable stem and a fingerprint."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", text):
        return text
    stem = re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:48]
    return f"{stem}-{digest(text)}".lstrip("-")
