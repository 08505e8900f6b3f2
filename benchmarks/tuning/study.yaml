# scalewatch tune benchmarks/tuning
name: tuning
benchmarks:
  - name: product
    python: blocked_product.py:product
    params: {size: 768, rows: 128, columns: 128, depth: 128, pack: false}
    operations: 2 * size**3
    max_time: 0.5s
    share_launch: true # torch is imported once for each job, not once for each configuration
tune:
  benchmark: product
  params:
    rows: [32, 48, 64, 96, 128, 192, 256, 384]
    columns: [32, 48, 64, 96, 128, 192, 256, 384]
    depth: [32, 48, 64, 96, 128, 192, 256, 384]
    pack: [false, true]
    # On a GPU whose clocks you may set, add `matrix: {device: cuda}` to the benchmark, and:
    # gpu_clock: [900, 1035, 1200, 1410]
  restrictions:
    - size % rows == 0 and size % columns == 0 and size % depth == 0
    # The three blocks of one step fit in 512 KiB.
    - 4 * (rows * depth + depth * columns + rows * columns) <= 512 * 1024
  budget: 40
  objective: GFLOP/s
