"""A real Gitea on loopback, with a public repository and people of different rights."""

import os
import subprocess
from contextlib import contextmanager, suppress

import httpx

from support.airflow_server import wait_for
from support.needs import free_port, program

PROJECT = "owner/lib"
_PASSWORD = "only-for-tests"
_SETTINGS = """\
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 120
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """`owner` has the repository, `writer` and `robot` may write to it, and `stranger` may not."""

    def __init__(self, url):
        self.url, self.repository = url, f"{url}/{PROJECT}.git"
        self.push_url = self.repository.replace("//", f"//owner:{_PASSWORD}@")

    def call(self, method, path, user="owner", **content):
        """A path without a leading slash is the repository's."""
        path = path if path.startswith("/") else f"/repos/{PROJECT}/{path}"
        answer = httpx.request(
            method,
            f"{self.url}/api/v1{path}",
            auth=(user, _PASSWORD),
            json=content or None,
            timeout=120,
            trust_env=False,
        )
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def token(self, user):
        scopes = ["write:repository", "write:issue", "read:user"]
        made = self.call(
            "POST", f"/users/{user}/tokens", user, name=os.urandom(4).hex(), scopes=scopes
        )
        return made["sha1"]

    def add_hook(self, url, secret):
        config = {"url": url, "secret": secret, "content_type": "json"}
        events = ["push", "pull_request"]
        self.call("POST", "hooks", type="gitea", active=True, events=events, config=config)

    def comment(self, number, user, body):
        return self.call("POST", f"issues/{number}/comments", user, body=body)

    def comments_of(self, number, user):
        comments = self.call("GET", f"issues/{number}/comments")
        return [each for each in comments if each["user"]["login"] == user]

    def status(self, commit):
        return next(iter(self.call("GET", f"commits/{commit}/status")["statuses"] or ()), None)

    def _is_up(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/healthz", trust_env=False).is_success

    def _populate(self):
        self.call("POST", "/user/repos", name="lib", default_branch="main")
        for name in ("writer", "robot", "stranger"):
            account = {"username": name, "email": f"{name}@example.org", "password": _PASSWORD}
            self.call("POST", "/admin/users", **account, must_change_password=False)
            if name != "stranger":
                self.call("PUT", f"collaborators/{name}", permission="write")


@contextmanager
def running_gitea(folder):
    folder.mkdir(parents=True)
    port, settings = free_port(), folder / "app.ini"
    settings.write_text(_SETTINGS.format(folder=folder, port=port))
    command = [program("gitea"), "--config", settings, "--work-path", folder]
    owner = ["--username", "owner", "--password", _PASSWORD, "--email", "owner@example.org"]
    with (folder / "output.log").open("w") as log:
        options = {"env": os.environ | {"HOME": str(folder)}, "stdout": log, "stderr": log}
        for step in (["migrate"], ["admin", "user", "create", "--admin", *owner]):
            subprocess.run([*command, *step], check=True, **options)
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                gitea = Gitea(f"http://127.0.0.1:{port}")
                wait_for(lambda: server.poll() is not None or gitea._is_up(), "Gitea")
                gitea._populate()
                yield gitea
            finally:
                server.kill()
