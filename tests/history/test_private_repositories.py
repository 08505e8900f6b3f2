"""Against git's own protocol, on a server that asks for a password."""

import base64
import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scalewatch.history.git import GitError, git
from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.study.study import Source
from support.needs import free_port
from support.repository import Repository

pytestmark = pytest.mark.slow

PASSWORD = "pw-kept-secret"


class Private(SimpleHTTPRequestHandler):
    def do_GET(self):
        expected = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers.get("Authorization") == f"Basic {expected}":
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        return self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """The user's own git configuration."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GIT_ASKPASS", raising=False)
    monkeypatch.delenv("SSH_ASKPASS", raising=False)
    return tmp_path / "gitconfig"


@pytest.fixture
def site(tmp_path, settings):
    """Serves team/library.git, whose submodule lies beside it."""
    dependency, library = (Repository(tmp_path / name) for name in ("dependency.git", "library"))
    dependency.commit(files={"a.c": "private"})
    library.git("submodule", "add", "../dependency.git", "dep")
    library.commit()
    for repository, name in ((dependency, "dependency.git"), (library, "library.git")):
        served = tmp_path / "site" / "team" / name
        repository.git("clone", "--bare", ".", str(served))
        repository.git("-C", str(served), "update-server-info")
    handler = functools.partial(Private, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def mirror(home, site):
    return Mirror(home, Source(repository=f"http://{site}/team/library.git"))


@pytest.mark.parametrize("way", ["helper", "rewritten URL"])
def test_the_users_credentials_work_and_are_not_stored(home, site, settings, way):
    settings.write_text(
        f'[credential]\nhelper = "!f() {{ echo username=me; echo password={PASSWORD}; }}; f"\n'
        if way == "helper"
        else f'[url "http://me:{PASSWORD}@{site}/"]\ninsteadOf = http://{site}/\n'
    )

    private = mirror(home, site)

    assert private.archive(private.head()).is_file()
    assert len(list(home.mirrors.glob("*.git"))) == 2
    stored = b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored


def test_without_credentials_there_is_advice_and_no_prompt(home, site):
    with pytest.raises(InputError, match=r"prompts disabled.*needs a credential helper"):
        mirror(home, site).update()


def test_a_wrong_password_is_not_shown(home, site, settings, monkeypatch):
    settings.write_text(f'[url "http://me:wrong-pw@{site}/"]\ninsteadOf = http://{site}/\n')
    monkeypatch.setenv("GIT_TRACE", "1")

    with pytest.raises(InputError, match="Authentication failed") as raised:
        mirror(home, site).update()
    assert "wrong-pw" not in str(raised.value)


def test_a_server_that_is_down_is_a_passing_fault(home, settings):
    with pytest.raises(UnreachableError, match="cannot fetch"):
        mirror(home, f"127.0.0.1:{free_port()}").update()


def test_ssh_has_no_terminal_to_ask_on(home, tmp_path, settings, monkeypatch):
    report = "import os, sys; sys.exit(f'session {os.getsid(0)}.')"
    monkeypatch.setenv("GIT_SSH_COMMAND", f'python -c "{report}"')

    with pytest.raises(InputError, match=r"session \d+") as raised:
        Mirror(home, Source(repository="git@127.0.0.1:library.git")).update()
    assert f"session {os.getsid(0)}." not in str(raised.value)


def test_a_git_that_hangs_is_ended(tmp_path):
    with pytest.raises(GitError, match="timed out"):
        git(tmp_path, "-c", "alias.hang=!sleep 600", "hang", timeout=0.2)
