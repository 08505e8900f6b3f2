# LULESH 2.0. It needs CMake, a C++ compiler and MPI, and runs only on a cube number of ranks.
# The sizes suit a laptop. On a cluster, add entries such as {nodes: 2, ranks: 125}.
name: lulesh
source:
  repository: https://github.com/LLNL/LULESH.git
  build: |
    # Its CMakeLists.txt is written for a CMake that version 4 no longer imitates by default.
    cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_POLICY_VERSION_MINIMUM=3.5
    cmake --build build
    install -D build/lulesh2.0 "$SCALEWATCH_PREFIX/bin/lulesh2.0"
matrix:
  include:
    - {ranks: 1}
    - {ranks: 8}
benchmarks:
  - name: sedov
    command: [lulesh2.0, -s, "{side}", -i, "{cycles}"]
    params: {cycles: 100}
    per_rank: {side: 15}
    rounds: 3
    expect: 'MPI tasks += +{ranks}$'
    primary: fom
    metrics:
      # It is labelled z/s, but is 1000 over the microseconds for a zone and cycle.
      fom: {pattern: '^FOM += +(\S+)', unit: kzones/s, better: higher}
