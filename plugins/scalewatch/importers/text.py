"""From the bytes that people save to text."""

import codecs
import re
import unicodedata

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WINDOWS_LETTERS = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)
}
_COLOURS = re.compile(
    r"""\x1b(?:\[[0-9;:?]*[A-Za-z]            # colours, and moves of the cursor
            |\][^\a\x1b\n]*(?:\a|\x1b\\)      # titles and links
            |[()][0-9A-Z])                    # tput sgr0
    """,
    re.VERBOSE,
)
# A search for a newline is many times faster than one for ^.
_LABEL = re.compile(
    r"""\n(?:\d{4}-\d\d-\d\dT[\d:.]+Z\ ?)?   # a CI service's time stamp
         (?:[ ]*\d+:(?:\ |$)                 # srun --label
           |\[\d+\]\ (?=\S)                  # mpiexec -prepend-rank
           |\[(?:[\w.-]+@)?\d+,\d+\]<std\w+>:\ ?  # mpirun --tag-output
           |\[(?:rank|default)\d+\]:\ ?      # torch, and torchrun --tee
         )?""",
    re.MULTILINE | re.VERBOSE,
)


def decode(content: bytes) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32. Bytes that are none of these read as Windows-1252."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return content.decode(encoding, "replace")
    start = content[:200]
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros.count(0) > len(start) / 4 and start.count(0) < len(start) * 0.6:
            return content.decode(encoding, "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("utf-8-sig", "surrogateescape").translate(_WINDOWS_LETTERS)


def without_noise(text: str) -> str:
    """Removes what terminals and launchers add to each line, and ends each with \n."""
    text = re.sub(r"\r\r?\n?", "\n", text)
    for invisible in "\0\x1a\ufeff":
        text = text.replace(invisible, "")
    return _LABEL.sub("\n", "\n" + _COLOURS.sub("", text.replace("\xa0", " ")))[1:]


def tidy(name: str) -> str:
    """Makes names that look the same equal, so that they do not split a series."""
    if not (name.isascii() and name.isprintable()):
        name = _COLOURS.sub("", name.encode(errors="replace").decode())
        name = unicodedata.normalize("NFC", name.replace("\0", "").replace("\xa0", " "))
    return name.strip()
