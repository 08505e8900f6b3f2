"""Markdown and Slack's dialect of it.

Text from users goes through `literal` or `quote`. Escaping would not do: only inside code do
GitHub, GitLab and chats leave @names, #numbers, addresses and /commands alone.
"""

import re
from collections.abc import Sequence
from typing import Protocol
from urllib.parse import quote

# Control characters, line separators, and those that reverse the direction of text.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Markup(Protocol):
    def literal(self, text: str) -> str: ...
    def link(self, label: str, url: str) -> str: ...
    def heading(self, text: str, level: int) -> str: ...
    def quote(self, lines: Sequence[str]) -> str: ...
    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """Lays out a table, each of whose cells is text from users."""


class Markdown:
    def literal(self, text: str) -> str:
        text = one_line(text)
        fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        padding = " " if "`" in text else ""
        return f"{fence}{padding}{text}{padding}{fence}" if text else ""

    def link(self, label: str, url: str) -> str:
        return f"[{label}]({_address(url)})"

    def heading(self, text: str, level: int) -> str:
        return f"{'#' * (level + 1)} {text}"

    def quote(self, lines: Sequence[str]) -> str:
        # Indented, since the text could close a fence.
        return "\n".join(f"    {_visible(line)}" for line in lines)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        cells = [[self.literal(cell).replace("|", r"\|") for cell in row] for row in rows]
        return "\n".join(
            f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells]
        )


class SlackMarkup:
    def literal(self, text: str) -> str:
        return f"`{self._escape(one_line(text))}`" if one_line(text) else ""

    def link(self, label: str, url: str) -> str:
        return f"<{_address(url).replace('&', '&amp;')}|{label.replace('`', '')}>"

    def heading(self, text: str, level: int) -> str:
        return f"*{text}*"

    def quote(self, lines: Sequence[str]) -> str:
        return "\n".join(["```", *(self._escape(_visible(line)) for line in lines), "```"])

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """Writes rows as lines: Slack has no tables, and a phone has no room for one."""
        return "\n".join(
            "- "
            + ", ".join(
                f"{name.lower()} {self.literal(cell)}"
                for name, cell in zip(header, row, strict=True)
                if cell
            )
            for row in rows
        )

    @staticmethod
    def _escape(text: str) -> str:
        # Nothing escapes a backtick there.
        text = text.replace("`", "'")
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def one_line(text: str, limit: int = 200) -> str:
    return _shorten(" ".join(_INVISIBLE.sub(" ", _COLOUR.sub("", text)).split()), limit)


def excerpt(text: str, *, head: int, tail: int) -> list[str]:
    """Returns the first and the last lines, without empty ones."""
    lines = [line for line in text.splitlines() if _visible(line)]
    omitted = len(lines) - head - tail
    if omitted <= 1:
        return lines
    return [*lines[:head], f"[{omitted:,} lines left out]", *lines[head + omitted :]]


def _visible(line: str) -> str:
    return _shorten(_INVISIBLE.sub(" ", _COLOUR.sub("", line).expandtabs(4)).rstrip(), 200)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def _address(url: str) -> str:
    return quote(url, safe="%/:?#&=+,;@~")
