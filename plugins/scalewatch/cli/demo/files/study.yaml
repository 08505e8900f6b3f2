name: demo
source:
  repository: ../diffusion
matrix:
  ranks_per_node: [1, 2]
benchmarks:
  - name: diffuse
    python: suite.py:diffuse
    strong: {rows: 2048}
    rounds: 2
    warmup: 1
    metrics:
      # Airflow shares this machine's cores with the benchmark, so small changes mean nothing.
      time: {tolerance: 75%}
