# Try it: `scalewatch plan study.yaml`, then `scalewatch run study.yaml --trial`.
name: NAME

# The code under test. Without this section, what is installed is measured.
# source:
#   repository: ../mylib               # a URL or a path
#   branch: main
#   build: make install PREFIX="$SCALEWATCH_PREFIX"   # left out, the checkout is imported

# For `scalewatch serve`: every night, and on every merge.
# schedule: "0 2 * * *"
# webhook: {secret_env: MYLIB_WEBHOOK_SECRET}

# Without this section, jobs run on this machine. `scalewatch doctor` checks it.
# cluster:
#   scheduler: slurm
#   ssh: login-node                    # a host from ~/.ssh/config, if Slurm is elsewhere
#   partition: main
#   setup: [module load openmpi python]

# One job for each combination.
matrix:
  ranks_per_node: [1, 2]
  # nodes: [1, 2, 4]
  # device: [cpu, cuda]

benchmarks:
  - name: pi
    python: suite.py:estimate_pi       # or  pytest: tests/bench  or  command: [./solver, "{steps}"]
    strong: {steps: 400_000}           # the same total at every placement
    weak: {steps: 200_000}             # this many for each rank
    max_time: 2s
