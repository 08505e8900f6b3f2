"""A login node that stops taking the user's key, as when a day's certificate runs out."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from scalewatch.clusters import dispatcher, jobs
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.site import existing_builds
from scalewatch.model.errors import LoginDeniedError
from support.jobs import ending_of, status_of, wait_for_state, wait_until
from support.services import Slack
from support.ssh import login_node, make_key

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]


class Site:
    """Logins share a multiplexer that stays open until `expire`."""

    def __init__(self, node, socket):
        self.node, self.keys = node, node.folder / "authorized_keys"
        self.accepted = self.keys.read_text()
        with node.config.open("a") as config:
            config.write(f"    ControlMaster auto\n    ControlPath {socket}\n")
            config.write("    ControlPersist 600\n")
        self.cluster = {"ssh": node.settings()}

    def ssh(self, *words):
        command = ["ssh", "-F", self.node.config, *words]
        return subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def expire(self):
        self.keys.write_text("")
        self.ssh("-O", "exit", "login")

    def log_in_by_hand(self):
        self.keys.write_text(self.accepted)
        assert self.ssh("login", "true") == 0

    def renew_key(self):
        for file in self.node.folder.glob("key*"):
            file.unlink()
        self.keys.write_text(make_key(self.node.folder / "key"))

    def denials(self):
        return (self.node.folder / "sshd.log").read_text().count("by authenticating user")


@pytest.fixture
def login(tmp_path_factory):
    folder = tmp_path_factory.mktemp("l")
    with login_node(folder, "none") as node:
        site = Site(node, folder / "mux")
        yield site
        site.ssh("-O", "exit", "login")


@pytest.mark.parametrize("remedy", [Site.log_in_by_hand, Site.renew_key])
def test_one_login_is_denied_and_jobs_wait_for_their_user_however_long(
    make_job, login, home, monkeypatch, remedy
):
    monkeypatch.setattr(dispatcher, "PATIENCE_SECONDS", 0.5)
    running = make_job("until [ -e ~/release ]; do sleep 0.1; done", login.cluster)
    later = make_job("true", login.cluster)
    jobs.start(running)
    wait_for_state(running, "running")
    login.expire()
    wait_until(lambda: "open the multiplexer with `ssh -F" in status_of(running).reason)

    jobs.start(later, unattended=True)
    assert existing_builds(home, Cluster(**login.cluster), ["~/build"]) == set()
    polls = iter(range(40))
    wait_until(lambda: jobs.poll([running, later]) and next(polls, None) is None)
    assert (status_of(later).state, login.denials()) == ("held", 1)

    (login.node.home / "release").touch()
    remedy(login)
    assert [ending_of(job).state for job in (running, later)] == ["completed"] * 2


def test_a_command_tries_once_and_says_how_to_log_in(make_job, login):
    login.expire()
    with pytest.raises(LoginDeniedError, match="No further login is tried"):
        jobs.start(make_job("true", login.cluster))
    assert wait_until(login.denials) == 1


def test_a_studys_people_are_told_once_and_its_run_ends_well(library, login, monkeypatch):
    begun, release = login.node.home / "begun", login.node.home / "release"
    wait = f"touch {begun}; until [ -e {release} ]; do sleep 0.1; done"
    library.commit()
    library.study["cluster"] = login.cluster | {"setup": wait, "launcher": "env RANKS={ranks}"}
    with Slack() as slack, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("SLACK_URL", slack.url + slack.PATH)
        library.study["notify"] = {"slack": {"url_env": "SLACK_URL"}}

        def overnight():
            try:
                wait_until(begun.exists)
                login.expire()
                wait_until(lambda: slack.texts)
            finally:
                release.touch()
                login.log_in_by_hand()

        night = pool.submit(overnight)
        assert library.run().code == 0
        night.result()

    (told,) = slack.texts
    assert "Log in to cluster local again" in told
    assert login.denials() == 1


def test_a_run_on_several_clusters_goes_on_without_this_one_after_one_denial(library, login):
    away = {"name": "away", "ssh": {key: str(value) for key, value in login.cluster["ssh"].items()}}
    library.study["variants"] = {"here": {}, "away": {"cluster": away}}
    library.study["matrix"] = {"threads": [1, 2]}
    library.commit()
    login.expire()
    done = library.run()
    assert done.code == 3, done
    assert {row["variant"] for row in done.json if row["value"] is not None} == {"here"}
    assert login.denials() == 1
