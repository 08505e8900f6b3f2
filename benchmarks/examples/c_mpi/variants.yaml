# The program of study.yaml with MPICH and with Open MPI, and with and without optimisation.
# MPICH comes with scalewatch[local]. Name the folder that holds Open MPI's bin:
#
#   export OPENMPI_PREFIX=/opt/openmpi
#   scalewatch run variants.yaml
#   scalewatch compare variants.yaml --variants mpich openmpi
#   scalewatch compare variants.yaml --variants mpich O0
name: c_mpi_variants
source:
  repository: .
  build: make install PREFIX="$SCALEWATCH_PREFIX"
cluster:
  env: {CFLAGS: -O2}
  pass_env: OPENMPI_PREFIX
variants:
  mpich: {}
  openmpi:
    setup: 'export PATH="${OPENMPI_PREFIX:?}/bin:$PATH"'
  O0:
    env: {CFLAGS: -O0}
matrix:
  ranks_per_node: [1, 2]
benchmarks:
  - name: heat1d
    command: [heat1d, "{cells}", "{steps}"]
    params: {steps: 200}
    strong: {cells: 1000000}
    rounds: 1
    warmup: 0
    expect: "check: passed"
    primary: solve
    metrics:
      solve: {pattern: 'solve: (\S+) s', unit: s}
