"""Cleans text of what terminals and launchers add to it."""

import re
import unicodedata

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
