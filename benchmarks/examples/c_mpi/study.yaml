# A C program with MPI, built once for each commit. It needs make, a C compiler and mpicc.
# The code under test is a git repository that holds heat1d.c and the Makefile:
#
#   cp -r benchmarks/examples/c_mpi ~/c_mpi && cd ~/c_mpi
#   git init && git add . && git commit -m "Add heat1d"
#   scalewatch run study.yaml
name: c_mpi
source:
  repository: .
  build: make install PREFIX="$SCALEWATCH_PREFIX"
matrix:
  ranks_per_node: [1, 2]
benchmarks:
  - name: heat1d
    command: [heat1d, "{cells}", "{steps}"]   # found in the build's bin
    params: {steps: 200}
    strong: {cells: 2000000}
    weak: {cells: 1000000}
    rounds: 3
    expect: "check: passed"
    metrics:
      solve: {pattern: 'solve: (\S+) s', unit: s}
      rate: {pattern: 'rate: (\S+) cells/s', unit: cells/s, better: higher}
