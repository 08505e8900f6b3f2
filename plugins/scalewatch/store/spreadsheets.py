"""Text that a spreadsheet would run as a formula gets an apostrophe, and loses it on import."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that already has such apostrophes gets one more, which makes this reversible.
_RISKY = r"'*(?:[\t\r\n]|\s*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}])"


def defuse(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(cells, f"^({_RISKY})", r"'\1")


def restore(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(cells, f"^'({_RISKY})", r"\1")
