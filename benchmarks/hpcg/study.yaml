# The HPCG reference code. It needs CMake, a C++ compiler and MPI.
# With a current GCC, commits before 5422fec do not build.
# The sizes suit a laptop. An official result needs a quarter of the memory and 1800 seconds.
name: hpcg
source:
  repository: https://github.com/hpcg-benchmark/hpcg.git
  build: |
    cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER=mpicxx \
      -DHPCG_ENABLE_MPI=ON -DHPCG_ENABLE_OPENMP=ON
    cmake --build build
    install -D build/xhpcg "$SCALEWATCH_PREFIX/bin/xhpcg"
matrix:
  ranks_per_node: [1, 2]
benchmarks:
  - name: hpcg
    command: [xhpcg]
    templates: hpcg.dat
    per_rank: {n: 32}       # a multiple of 8
    params: {seconds: 1}
    rounds: 3
    output: "HPCG-Benchmark_*.txt"
    expect: ["HPCG result is VALID", "Distributed Processes={ranks}$"]
    primary: rating
    metrics:
      time: {alert: false}  # HPCG repeats its work until the deck's seconds are over
      rating: {pattern: 'GFLOP/s rating of=(\S+)', unit: GFLOP/s, better: higher}
      spmv: {pattern: 'GFLOP/s Summary::Raw SpMV=(\S+)', unit: GFLOP/s, better: higher}
      multigrid: {pattern: 'GFLOP/s Summary::Raw MG=(\S+)', unit: GFLOP/s, better: higher}
