# Heat as installed from PyPI (`pip install heat`), on one and two Slurm nodes.
name: heat
schedule: "0 2 * * *"

cluster:
  scheduler: slurm
  launcher: srun --mpi=pmi2   # for MPICH; `scalewatch doctor` finds the right one for your MPI

matrix:
  nodes: [1, 2]

benchmarks:
  - name: kmeans
    python: suite.py:kmeans
    params: {clusters: 4}
    strong: {rows: 40000}
    weak: {rows: 20000}

  - name: cdist
    python: suite.py:cdist
    strong: {rows: 3000}

  - name: matmul
    python: suite.py:matmul
    strong: {size: 1024}
    operations: 2 * size**3

  - name: qr
    python: suite.py:qr
    params: {columns: 64}
    strong: {rows: 2000}      # older releases build the full Q, of rows x rows

  - name: pow
    python: suite.py:power
    strong: {rows: 1000}
