# Sized for a laptop:  scalewatch run benchmarks/training/study.yaml
name: training

matrix:
  ranks_per_node: [1, 2]
  device: cpu                 # or [cpu, cuda]

benchmarks:
  - name: train
    python: suite.py:train
    params:
      model: [image, audio, text, clicks]
      batch: 128              # shared by all ranks
    strong: {samples: 8192}
    rounds: 3
    warmup: 1
    metrics:
      throughput: {formula: samples / time, unit: samples/s, better: higher, alert: false}
      training_loss: {alert: false}
      validation_loss: {tolerance: 5%}
      accuracy: {tolerance: 2%}
