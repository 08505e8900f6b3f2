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
metrics:
  solve: {pattern: 'solve: (\S+) s', unit: s}
  rate: {pattern: 'rate: (\S+) cells/s', unit: cells/s, better: higher}
benchmarks:
  # Sizes as arguments, and figures on standard output.
  - name: heat1d
    command: [heat1d, "{cells}", "{steps}"]   # found in the build's bin
    params: {steps: 200}
    strong: {cells: 2000000}
    weak: {cells: 1000000}                    # multiplied by the ranks
    rounds: 3
    expect: ["check: passed", "^ranks: {ranks}$"]
    primary: solve                            # scaling leaves out the program's start-up
  # An input deck with a local size, and figures in a file.
  - name: heat1d_deck
    command: [heat1d, heat1d.in]
    templates: heat1d.in
    params: {steps: 200}
    per_rank: {cells: 1000000}                # reaches the deck as it stands here
    output: "heat1d_*.txt"
    rounds: 3
    expect: ["check: passed", "^ranks: {ranks}$"]
    primary: rate
