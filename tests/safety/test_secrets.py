"""No secret that a job prints reaches the store or the site."""

import base64
import json
import subprocess
from dataclasses import replace

import pytest

from scalewatch.model.records import JobRecord, LaunchRecord, Measurement
from scalewatch.probe.driver.log import Log
from scalewatch.probe.masking import Mask
from scalewatch.report.folder import MANIFEST
from scalewatch.results.masked_store import MaskedStore
from scalewatch.results.study import StudyResults
from scalewatch.store.schemas import RECORD_TYPES
from scalewatch.store.store import Store

MASK = Mask(
    {
        "HF_TOKEN": "s3cr3t/value+1",
        "db_password": "13579",
        "DEPLOY_KEY": "-----BEGIN-----\nfirstlineofkey\n",
        "INDEX": "https://me:p%40ssword@example.org",
        "CC": "gcc",
        "MAX_TOKENS": "1000000",
        "TOKENIZERS_PARALLELISM": "false",
        "SORT_KEY": "timestamp",
        "DB_PW": "sesame12",
        "DEPLOYKEY": "sesame34",
        "STORAGE": "AccountName=ourfiles;AccountKey=sesame56==",
        "DATA_URL": "https://example.org/set?token=sesame78&version=20240101",
        "AIRFLOW__API_AUTH__JWT_ISSUER": "scalewatch",
        "TOKEN_FILE": "/etc/lib",
    }.items()
)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("401 for s3cr3t/value+1.", "401 for ***."),
        ("GET /?t=s3cr3t%2Fvalue%2B1", "GET /?t=***"),
        (base64.b64encode(b"s3cr3t/value+1").decode(), "***KzE="),
        ("pin 13579, took 0.13579", "pin ***, took 0.13579"),
        ("bad line firstlineofkey", "bad line ***"),
        ("sesame12 sesame34 sesame56== sesame78", "*** *** *** ***"),
        ("timestamp ourfiles 20240101", "timestamp ourfiles 20240101"),
        ("p@ssword refused", "*** refused"),
        ("postgres://u:a@b@db/x ssh://git@host:22/", "postgres://u:***@db/x ssh://git@host:22/"),
        ("+ export API_KEY='a b c d' CC=gcc", "+ export API_KEY='***' CC=gcc"),
        ("{'MY_SECRET': 'unknown', 'CC': 'gcc'}", "{'MY_SECRET': '***', 'CC': 'gcc'}"),
        ("tool --api-key=unknown1 --max-tokens=9", "tool --api-key=*** --max-tokens=9"),
        ("> Authorization: Bearer unknown", "> Authorization: Bearer ***"),
        (f"denied: ghp_{'a1' * 18}", "denied: ***"),
        *(
            (text, text)
            for text in ("CC=gcc time 1000000 false /etc/lib", "[scalewatch] f(token=self.token)")
        ),
    ],
)
def test_secrets_are_masked_and_ordinary_text_stays(text, masked):
    assert MASK(text) == masked
    assert MASK(masked) == masked


def test_a_secret_that_arrives_in_pieces_is_masked(tmp_path, capfd):
    log = Log(tmp_path, [("A_TOKEN", "s3cr3t-value")])
    for byte in b"one s3cr3t-value\ntwo s3cr3t-value":
        log.write(bytes([byte]))
    said = "one ***\ntwo ***"
    assert (
        log.take_tail() == (tmp_path / "output.log").read_text() == capfd.readouterr().out == said
    )


def stored_text(library):
    store = Store(library.home)
    return repr([store.table(kind, "lib").to_pylist() for kind in RECORD_TYPES])


def site_text(library):
    files = (file for file in library.home.report.rglob("*.*") if "plotly" not in file.name)
    return "".join(file.read_text() for file in files)


@pytest.mark.slow
def test_nothing_that_a_real_job_prints_is_stored_wherever_it_got_it(
    library, tmp_path, monkeypatch
):
    for name in ("setup", "shell", "build"):
        (tmp_path / name).write_text(f"s3cr3t-of-{name}")
    monkeypatch.setenv("PASSED_TOKEN", "s3cr3t-passed")
    library.study["cluster"] = {
        "env": {"HF_TOKEN": "s3cr3t-env", "CC": "gcc-12"},
        "pass_env": ["PASSED_TOKEN"],
        "setup": [
            f"export SETUP_TOKEN=$(cat {tmp_path}/setup); echo setup has $SETUP_TOKEN",
            f'my_password=$(cat {tmp_path}/shell); set -x; test -n "$my_password"',
        ],
    }
    library.study["source"]["build"] = (
        f"BUILD_TOKEN=$(cat {tmp_path}/build)\necho build has $BUILD_TOKEN $SETUP_TOKEN\n"
        'echo https://me:s3cr3t-url@example.org; cp costs.sh "$SCALEWATCH_PREFIX"'
    )
    say = "echo $CC has $HF_TOKEN $PASSED_TOKEN $SETUP_TOKEN $OWN_TOKEN"
    own = {"rounds": 1, "env": {"OWN_TOKEN": "s3cr3t-own"}}
    library.study["benchmarks"] = [
        {"name": "fails", "command": ["sh", "-c", f"{say}; exit 1"], **own},
        {"name": "no-figure", "command": ["sh", "-c", say], **own},
    ]
    library.commit()
    library.run()
    text = stored_text(library)
    assert "s3cr3t" not in text
    assert all(said in text for said in ("setup has ***", "build has *** ***"))
    errors = [row.error for row in library.stored(Measurement, metric="time")]
    assert {"gcc-12 has *** *** *** ***" in error for error in errors} == {True}


@pytest.mark.slow
def test_a_failing_setup_is_masked_and_still_says_why(library, tmp_path):
    (tmp_path / "token").write_text("s3cr3t-of-setup")
    setup = [f"TOKEN=$(cat {tmp_path}/token)", "echo denied: $TOKEN; (exit 3)"]
    library.study["cluster"] = {"setup": setup}
    library.commit()
    library.run()
    job = library.stored(JobRecord)[0]
    assert job.log.startswith("denied: ***\nset-up failed with exit code 3")
    assert "s3cr3t" not in stored_text(library)
    [folder] = library.home.jobs.glob(f"*/*/{job.job}")
    assert subprocess.run(["bash", folder / "job.sh"], capture_output=True).returncode == 3


def test_rows_that_were_stored_unmasked_are_masked_in_the_site(simulated, monkeypatch):
    monkeypatch.setenv("CHAT", "s3cr3t-chat")
    simulated.study["cluster"] = {"env": {"HF_TOKEN": "s3cr3t-env"}}
    simulated.study["webhook"] = {"secret_env": "CHAT"}
    simulated.commit()
    simulated.run()
    [launch] = simulated.stored(LaunchRecord)
    said = "gcc has s3cr3t-env s3cr3t-chat https://me:s3cr3t-url@example.org"
    Store(simulated.home).append("lib", "old", [replace(launch, log=said)])
    with monkeypatch.context() as unmasked:
        unmasked.setattr(Mask, "__call__", lambda _, text: text)
        simulated.scalewatch("report")
    assert "s3cr3t" in site_text(simulated)
    manifest = json.loads((simulated.home.report / MANIFEST).read_text())
    del manifest["parts"][0]["is_masked"]
    (simulated.home.report / MANIFEST).write_text(json.dumps(manifest))
    (simulated.home.cache / "report/lib").unlink()

    assert simulated.scalewatch("report").code == 0
    assert "s3cr3t" not in site_text(simulated)
    assert "gcc has *** *** https://me:***@example.org" in site_text(simulated)


def test_parameters_and_labels_that_were_stored_unmasked_are_masked_in_the_site(simulated):
    urls = [f"postgres://me:s3cr3t-{number}@localhost/x" for number in (1, 2)]
    simulated.study["benchmarks"] = [simulated.benchmark("solve", params={"url": urls})]
    simulated.cluster.environment = {"test_query from": urls[0]}
    simulated.with_history()
    simulated.commit(solve=2)
    simulated.run()
    assert simulated.scalewatch("report").code == 0
    assert (
        "s3cr3t" not in site_text(simulated) + simulated.scalewatch("message", simulated.file).out
    )
    assert all(f"me:***@localhost/x #{number}" in site_text(simulated) for number in (1, 2))

    run = simulated.findings()[0].run_id
    simulated.scalewatch("discard", simulated.file, "--run", run, "--reason", "A failed fan")
    assert not StudyResults(MaskedStore(simulated.home), "lib").verdicts()


def test_pages_are_made_again_once_a_secret_in_them_is_known(simulated, monkeypatch):
    simulated.study["cluster"] = {"pass_env": ["HF_*"]}
    simulated.commit()
    simulated.run()
    [launch] = simulated.stored(LaunchRecord)
    Store(simulated.home).append("lib", "old", [replace(launch, log="it has s3cr3t-passed")])
    simulated.scalewatch("report")
    assert "it has s3cr3t" in site_text(simulated)
    monkeypatch.setenv("HF_TOKEN", "s3cr3t-passed")
    simulated.scalewatch("report")
    assert "it has ***" in site_text(simulated)


@pytest.mark.slow
def test_a_python_benchmarks_error_is_masked_before_it_is_shortened(library, tmp_path):
    (tmp_path / "token").write_text("s3cr3t-of-setup")
    library.file.with_name("suite.py").write_text(
        "import os\n\ndef fails(benchmark):\n    raise OSError('.' * 290 + os.environ['TOKEN'])\n"
    )
    library.study["cluster"] = {"setup": [f"export TOKEN=$(cat {tmp_path}/token)"]}
    library.study |= {"metrics": {}, "benchmarks": [{"name": "fails", "python": "suite.py:fails"}]}
    library.commit()
    library.run()
    assert "...***" in library.stored(Measurement)[0].error
    assert "s3cr3t" not in stored_text(library)


@pytest.mark.slow
def test_a_tests_parameters_and_labels_are_masked(library, monkeypatch):
    monkeypatch.setenv("DATABASE", "postgres://me:s3cr3t-url@localhost/x")
    library.file.with_name("test_it.py").write_text(
        "import os, pytest\n"
        "@pytest.mark.parametrize('url', [os.environ['DATABASE']])\n"
        "def test_query(benchmark, url):\n"
        "    benchmark.extra_info['from'] = url\n"
        "    benchmark.pedantic(int)\n"
    )
    library.study["cluster"] = {"pass_env": ["DATABASE"]}
    library.study["benchmarks"] = [{"name": "suite", "pytest": "test_it.py", "rounds": 1}]
    library.commit()
    assert library.run().code == 0
    text = stored_text(library)
    assert "s3cr3t" not in text
    assert "postgres://me:***@localhost/x" in text


@pytest.mark.parametrize(
    "command", [["get", "--password", "open sesame"], ["sh", "-c", "get --db-token 'open sesame'"]]
)
def test_an_options_value_after_a_space_is_a_secret(command):
    from scalewatch.study.secrets import mask_of, masked_settings

    assert mask_of({"command": command})("bad: open sesame") == "bad: ***"
    assert "sesame" not in str(masked_settings({"command": command}))
    assert mask_of()("+ get --api-key abcdef12 -v") == "+ get --api-key *** -v"
    plain = "get --no-password input.dat --token --verbose --password-stdin registry"
    assert mask_of()(plain) == plain


def test_a_message_masks_what_was_stored_unmasked(simulated, monkeypatch):
    simulated.commit(solve="broken")
    simulated.run()
    assert "solve is broken" in simulated.scalewatch("message", simulated.file).out
    monkeypatch.setenv("SOME_TOKEN", "is broken")
    assert "solve ***" in (out := simulated.scalewatch("message", simulated.file).out)
    assert "is broken" not in out
