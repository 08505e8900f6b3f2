# Sized for a laptop:  scalewatch run benchmarks/kernels/study.yaml
name: kernels

matrix:
  ranks_per_node: [1, 2]
  device: cpu                 # or [cpu, cuda]

benchmarks:
  - name: kmeans
    python: suite.py:kmeans
    params: {clusters: 8}
    strong: {rows: 100000}    # in total, at every placement
    weak: {rows: 50000}       # for each rank
    max_time: 2s

  - name: distances
    python: suite.py:distances
    strong: {rows: 3000}
    max_time: 2s

  - name: qr
    python: suite.py:qr
    params: {columns: 32}
    strong: {rows: 100000}
    weak: {rows: 50000}
    max_time: 2s

  - name: matmul
    python: suite.py:matmul
    strong: {size: 1024}
    operations: 2 * size**3   # gives GFLOP/s
    max_time: 2s

  - name: allreduce
    python: suite.py:allreduce
    params: {elements: [1000, 1000000]}
    max_time: 2s
