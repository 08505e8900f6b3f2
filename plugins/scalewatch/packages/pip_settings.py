"""Translates pip's index settings, which uv does not read."""

import configparser
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from scalewatch.model.errors import ScalewatchError

_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")


def pip_settings() -> dict[str, str]:
    """Reads them from pip's files and variables, in pip's order of precedence."""
    files = configparser.RawConfigParser(strict=False)
    try:
        files.read(_files())
    except configparser.Error as error:
        raise ScalewatchError(f"cannot read pip's settings: {error}") from None
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if files.has_section(section)
        for key, value in files.items(section)
    }
    variables = {key: os.environ.get(f"PIP_{key.upper().replace('-', '_')}") for key in _KEYS}
    return {key: value for key in _KEYS if (value := variables[key] or settings.get(key))}


def with_pips_options(own: Sequence[str]) -> list[str]:
    """Adds pip's settings to the options of a requirements file, whose own index goes first."""
    settings, lines = pip_settings(), list(own)
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        lines.append("--no-index")
    if "--no-index" in lines:  # uv refuses what pip ignores.
        lines = [line for line in lines if not line.startswith(("-i", "--index", "--extra-index"))]
    else:
        if "index-url" in settings and not any(each.startswith(("-i", "--index")) for each in own):
            lines.append(f"--index-url {settings['index-url']}")
        lines += [f"--extra-index-url {url}" for url in settings.get("extra-index-url", "").split()]
    for place in settings.get("find-links", "").split():
        if "://" in place:
            lines.append(f"--find-links {place}")
        elif (folder := Path(place).expanduser().absolute()).exists():  # pip passes over the rest.
            lines.append(f"--find-links {folder}")
    return lines


def pips_variables() -> dict[str, str]:
    """Returns uv's variables for how pip reaches its servers."""
    names = {"cert": "SSL_CERT_FILE", "trusted-host": "UV_INSECURE_HOST"}
    return {names[key]: " ".join(v.split()) for key, v in pip_settings().items() if key in names}


def _files() -> list[Path]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    shared = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    folders = [*(Path(each, "pip") for each in shared.split(os.pathsep)), Path("/etc")]
    if not (named and Path(named).exists()):
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        folders += [Path.home() / ".pip", Path(config, "pip")]
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(named)] if named else files
