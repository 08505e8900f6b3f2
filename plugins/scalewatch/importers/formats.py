"""The names of the formats, for those who need no reader."""

NAMES = (
    "pytest-benchmark",
    "asv",
    "google-benchmark",
    "hyperfine",
    "github-action-benchmark",
    "osu",
    "imb",
    "nccl-tests",
    "hpl",
    "stream",
    "reframe",
    "mlperf",
    "perun",
    "paddle",
    "csv",
)
