# torch.distributed without MPI. It needs only torch.
# On Slurm, add `scheduler: slurm` to cluster and `nodes` to the matrix; for GPUs, `device: cuda`.
name: torchrun
cluster:
  launcher: torchrun
matrix:
  ranks_per_node: [1, 2]
benchmarks:
  # A function, of which each call is timed by the slowest rank.
  - name: step
    python: train.py:step
    per_rank: {batch: 256}
  # The same file as a script, as it would be given to torchrun.
  - name: script
    command: [python, train.py, "--batch={batch}", "--device={device}"]
    per_rank: {batch: 256}
    rounds: 3
    expect: "^world: {ranks}$"
    primary: samples
    metrics:
      samples: {pattern: 'samples/s: (\S+)', unit: samples/s, better: higher}
