"""The names of the formats, for those who need no reader."""

NAMES = (
    "pytest-benchmark",
    "asv",
    "google-benchmark",
    "hyperfine",
    "osu",
    "mlperf",
    "perun",
    "paddle",
    "csv",
)
