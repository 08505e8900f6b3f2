"""The secrets that a study's settings hold or name."""

import fnmatch
import os
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from scalewatch.probe.masking import Mask, assignments

_SHELL_KEYS = ("setup", "build", "command", "wrapper", "launcher", "sbatch_options")
_NAMING_KEYS = ("secret_env", "token_env", "password_env", "url_env")


def mask_of(*settings: Any) -> Mask:
    """Returns the mask for the text of these studies' or clusters' jobs. They are given as JSON.

    It also knows whatever looks secret in this process's environment.
    """
    return Mask(os.environ.items(), secrets_of(*settings))


def secrets_of(*settings: Any) -> list[str]:
    """Lists those that the settings spell out, pass on or name."""
    texts = list(_texts(settings))
    named = (os.environ.get(text, "") for key, text in texts if key in _NAMING_KEYS)
    globs = {text for key, text in texts if key == "pass_env"}
    passed = (
        (name, os.environ[name]) for glob in globs for name in fnmatch.filter(os.environ, glob)
    )
    return Mask([*passed, *_variables(settings)], named).secrets


def masked_settings(settings: Any) -> Any:
    """Masks the secrets that are spelled out in a study's variables and commands."""
    mask = Mask(_variables(settings))

    def masked(part: Any, key: str, is_open: bool) -> Any:
        is_open = is_open or key in ("env", *_SHELL_KEYS)
        if isinstance(part, dict):
            return {name: masked(each, name, is_open) for name, each in part.items()}
        if isinstance(part, list):
            return [masked(each, key, is_open) for each in part]
        return mask(part) if is_open and isinstance(part, str) else part

    return masked(settings, "", False)


def _variables(settings: Any) -> Iterator[tuple[str, str]]:
    for (_, before), (key, text) in pairwise([("", ""), *_texts(settings)]):
        if key.startswith("env "):
            yield key.removeprefix("env "), text
        elif key in _SHELL_KEYS:
            # In a list of arguments, an option's value is the next one.
            line = f"{before} {shlex.quote(text)}\n{text}" if before.startswith("--") else text
            yield from ((name.replace("-", "_"), value) for name, value in assignments(line))
            yield "", text  # For the passwords in its URLs.


def _texts(part: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields each text with its key, which for a variable is `env NAME`."""
    if isinstance(part, dict):
        for name, each in part.items():
            yield from _texts(each, f"env {name}" if key == "env" else name)
    elif isinstance(part, list | tuple):
        for each in part:
            yield from _texts(each, key)
    elif isinstance(part, str):
        yield key, part
