"""Masks secrets in a job's text, before it is stored or sent.

The job masks what it prints, since only it knows the variables that its set-up gave it. The home
masks again with what the study and its own environment hold.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MASK = "***"
# bash reads these two as well, so they keep to POSIX's syntax. Both ignore case.
SECRET_NAME = (
    "SECRET|TOKEN|PASSW|PASSPHRASE|CREDENTIAL|._PWD?$"
    "|(API|ACCESS|ACCOUNT|PRIVATE|DEPLOY|LICENSE|LICENCE|SSH)KEY"
    "|(^|_)(PASS|KEY|AUTH|AUTHORIZATION|JWT|PAT|COOKIE|WEBHOOK)(_|$)"
)
ORDINARY_SETTING = (
    "^[^=]*(TOKENIZER[^=]*=|TOKENS[^=]*=[0-9]+$|_KEY=[a-z_]{0,7}$|(SORT|PARTITION|METRIC)_KEY="
    "|_(FILE|PATH|DIR|SOCK|HOST|USERS?|NAME|ISSUER|AUDIENCE|MANAGER|TYPE|METHOD|MODE|TIME)="
    "|=(.{0,3}|[0-9.]{1,5}|true|false|none|null)$)"
)
"""Matches NAME=VALUE where the name only looks secret, as in MAX_TOKENS=4096."""

_PIN = re.compile(r"^[^=]*PASSW(OR)?D=\d{4,}$", re.IGNORECASE)
_SHORTEST_PART = 8
_NAME_PARTS = re.findall("[A-Z]+(?![?])", SECRET_NAME)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_PATTERNS = (
    _URL_PASSWORD,
    re.compile(r"https?://([^/\s:@]{16,})(?::[^/\s]*)?@"),  # A token in the user's place.
    re.compile(r"[Aa]uthorization[\"']?: [\"']?(?:[Bb]earer|[Bb]asic|token) ([\w.~+/=-]+)"),
    # The tokens of GitHub, GitLab, Hugging Face and Slack say what they are.
    re.compile(r"((?:gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,})"),
    re.compile(r"hf_(?<!\whf_)((?=[A-Za-z0-9]*[A-Z0-9])[A-Za-z0-9]{16,})"),
)
_VALUE = r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';&|)`]{1,4096}))"""
_ASSIGNMENT = re.compile(rf"(?<![\w-])([\w-]+)=(?!=)(?={_VALUE})")
# With a space, only a name that must take a value will do: `--no-auth input.dat` holds no secret.
_SPACED_OPTION = re.compile(
    r"(?<![\w-])(--(?!(?:no|use|ask|with|without|show|print|skip|per|[be]os|pad|unk|stop)[-_])"
    r"[\w-]*(?:passw(?:or)?d|passphrase|token|secret"
    r"|(?:api|access|account|private|secret|licen[cs]e)[-_]?key))"
    rf"""(?:[ \t]+|["'], )(?!["']?-)(?={_VALUE})"""
)
_ENTRY = re.compile(rf"""["']([A-Z][A-Z0-9_]*)["']: (?=["']){_VALUE}""")


def has_secret_name(name: str) -> bool:
    return re.search(SECRET_NAME, name, re.IGNORECASE) is not None


def is_secret(name: str, value: str) -> bool:
    if not has_secret_name(name):
        return False
    setting = f"{name}={value}"
    return bool(_PIN.search(setting)) or not re.match(ORDINARY_SETTING, setting, re.I)


def assignments(shell_lines: str) -> list[tuple[str, str]]:
    """Finds the NAME=VALUE, --option=VALUE and --password VALUE whose values are spelled out."""
    found = (*_settings(_ASSIGNMENT, shell_lines), *_settings(_SPACED_OPTION, shell_lines))
    return [(name, value) for name, value, _ in found]


class Mask:
    """Replaces secrets by asterisks: known values, and those that their form gives away."""

    def __init__(
        self, variables: Iterable[tuple[str, str]] = (), secrets: Iterable[str] = ()
    ) -> None:
        """Takes the variables that look secret, the passwords in the others, and all `secrets`."""
        values = set(secrets)
        for name, value in variables:
            if is_secret(name, value):
                values.add(value)
            for password in _URL_PASSWORD.findall(value):
                values.update(each for each in (password, unquote(password)) if _hides(each))
            # A connection string, a URL's query or a list of options may hold one.
            within = (each for each in assignments(value) if len(each[1]) >= _SHORTEST_PART)
            values.update(own for key, own in within if is_secret(key.replace("-", "_"), own))
        self.secrets = sorted(values)
        self._forms = {form for value in values for form in _forms(value)}

    def __call__(self, text: str) -> str:
        spans = [span for value in self._forms for span in _places(value, text)]
        spans += [found.span(1) for pattern in _PATTERNS for found in pattern.finditer(text)]
        spans += _printed_settings(text)
        parts, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                parts += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def bytes(self, output: bytes) -> bytes:
        return self(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _printed_settings(text: str) -> Iterable[tuple[int, int]]:
    """Finds secret values as `env`, `set -x` or a printed os.environ show them."""
    # Far faster than the patterns, and most text has none.
    if "--" not in text and not any(part in text for part in _NAME_PARTS):
        return
    patterns = _ASSIGNMENT, _SPACED_OPTION, _ENTRY
    for name, value, span in (each for pattern in patterns for each in _settings(pattern, text)):
        is_variable = name.isupper() or name.startswith("--")  # Other names are in source code.
        if is_variable and is_secret(name.replace("-", "_"), value):
            yield span


def _hides(password: str) -> bool:
    return is_secret("PASSWORD", password)


def _settings(pattern: re.Pattern[str], text: str) -> Iterable[tuple[str, str, tuple[int, int]]]:
    for found in pattern.finditer(text):
        group = found.lastindex or 0
        if not found[group].startswith(("$", "{")):
            yield found[1], found[group], found.span(group)


def _forms(value: str) -> set[str]:
    """Lists how a value may be printed: whole, line by line, quoted, in a URL or in base64."""
    raw = value.encode(errors="surrogateescape")
    lines = {line.strip() for line in value.splitlines()}
    # Without the last characters, which depend on what was encoded after it.
    encoded = base64.b64encode(raw).decode()[: len(raw) // 3 * 4]
    others = {*lines, encoded, quote(raw, safe=""), json.dumps(value)[1:-1], repr(value)[1:-1]}
    return {value.strip(), *(form for form in others if len(form) >= _SHORTEST_PART)} - {""}


def _places(value: str, text: str) -> Iterable[tuple[int, int]]:
    pattern = re.escape(value)
    if value.isdecimal():  # Not as a part of a figure.
        pattern = rf"(?<![\d.]){pattern}(?!\.?\d)"
    return (found.span() for found in re.finditer(pattern, text)) if value in text else ()
