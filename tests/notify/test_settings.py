import pytest
from pydantic import ValidationError

from scalewatch.study.notify import GitHub, GitLab, Notify, Project


@pytest.mark.parametrize(
    ("forge", "source", "api_url", "path"),
    [
        (GitHub, "https://github.com/team/lib.git", "https://api.github.com", "team/lib"),
        (GitHub, "git@github.com:team/lib.js", "https://api.github.com", "team/lib.js"),
        (GitHub, "ssh://git@ssh.github.com:443/team/lib", "https://api.github.com", "team/lib"),
        (GitHub, "https://git.example.org/team/lib/", "https://git.example.org/api/v3", "team/lib"),
        (GitLab, "git@gitlab.com:a/b/lib.git", "https://gitlab.com/api/v4", "a/b/lib"),
        (GitLab, "ssh://git@example.org:2222/a/lib.git", "https://example.org/api/v4", "a/lib"),
        (GitLab, "https://example.org:8443/a/lib", "https://example.org:8443/api/v4", "a/lib"),
    ],
)
def test_the_project_and_its_api_follow_from_the_source(forge, source, api_url, path):
    assert forge(token_env="TOKEN").project(source) == Project(api_url, path)


def test_a_local_source_must_name_its_project():
    named = Notify(github={"token_env": "TOKEN", "repository": "team/lib"})

    assert named.github.project("/srv/lib") == Project("https://api.github.com", "team/lib")
    with pytest.raises(ValueError, match="needs `repository: OWNER/NAME`"):
        Notify(gitlab={"token_env": "TOKEN"}).check_source("/srv/lib")
    with pytest.raises(ValueError, match="needs a source"):
        named.check_source(None)


def test_every_secrets_variable_is_listed():
    notify = Notify(
        github={"token_env": "A"},
        gitlab={"connection": "gitlab"},
        email={"to": "a@example.org, b@example.org", "username": "me", "password_env": "B"},
        slack={"url_env": "C"},
    )

    assert notify.secret_names == ("A", "B", "C")
    assert Notify.model_validate_json(notify.model_dump_json()) == notify


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ({"github": {}}, "either token_env or connection"),
        ({"github": {"token_env": "T", "repository": "lib"}}, "OWNER/NAME"),
        ({"gitlab": {"token_env": "T", "api_url": "example.org"}}, "example.org/api/v4"),
        ({"slack": {"url_env": "https://chat.example.org/x"}}, "not the secret itself"),
        ({"email": {"to": "team"}}, "not an e-mail address"),
        ({"email": {"to": "a@example.org\nBcc: b@example.org"}}, "not an e-mail address"),
        ({"email": {"to": "a@example.org", "username": "me"}}, "a login needs"),
    ],
)
def test_a_wrong_setting_is_explained(section, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Notify(**section)
