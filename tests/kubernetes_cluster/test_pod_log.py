import base64
import io
import json
import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.probe.pods.log import LARGEST_FILE, MARK, LogWriter, PodLog, unpack


def written(write):
    stream = io.BytesIO()
    log = LogWriter(stream)
    log.begin(1)
    write(log)
    log.finish(2, None)
    return stream.getvalue()


@given(st.lists(st.binary() | st.sampled_from([MARK, b"\n", b'{"ended_at": 9}'])), st.binary())
def test_any_output_and_any_file_arrive_unchanged(pieces, content):
    def write(log):
        for line in io.BytesIO(b"".join(pieces)):
            log.output(line)
            log.file("results/a", content)

    log = PodLog.parse(written(write))
    assert log.output == b"".join(pieces)
    assert all(unpack(data) == content for data in log.packed_files.values())
    assert (log.started_at, log.ended_at) == (1, 2)


def test_a_flood_keeps_the_log_under_the_kubelets_size_and_costs_no_result():
    noise = random.Random(0).randbytes(500_000)

    def write(log):
        for number in range(100_000):
            log.output(b"line %d\n" % number)
        for number in range(8):
            log.file(f"results/a/{number}.log", noise)
        log.file("results/a/launch.json", b"{}")

    text = written(write)
    log = PodLog.parse(text)
    assert len(text) + 48 * text.count(b"\n") < 9 * 2**20
    assert log.output.startswith(b"line 0\n")
    assert b"line 99999\n" in log.output
    assert b"results/a/7.log is too large to come back" in log.output
    assert unpack(log.packed_files["results/a/launch.json"]) == b"{}"


@pytest.mark.parametrize(
    "record",
    [
        {"file": "submission.json", "data": ""},
        {"file": "results/../job.sh", "data": ""},
        {"file": "/results/a", "data": ""},
        {"file": "results", "data": ""},
        {"file": "results/" + "x" * 300, "data": ""},
        {"started_at": 1e300},
        {"ended_at": "soon"},
        [],
    ],
)
def test_a_marked_line_that_is_not_ours_is_only_output(record):
    line = MARK + json.dumps(record).encode() + b"\n"
    assert PodLog.parse(line) == PodLog(output=line)


def test_a_line_that_is_still_being_written_is_left_for_later():
    text = written(lambda log: log.file("results/a", b"content"))
    assert PodLog.parse(text[: text.index(b'"data"') + 12]) == PodLog(started_at=1)


def test_a_file_that_unpacks_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="too large"):
        unpack(base64.b64encode(zlib.compress(bytes(LARGEST_FILE + 2), 1)).decode())
