"""What the commands exit with. Zero means that nothing is amiss."""

REGRESSION = 1
BAD_INPUT = 2
CASE_FAILED = 3
INTERNAL_ERROR = 4
