# MLPerf Training v0.7's SSD on one DGX A100: how does it scale from 1 to 8 GPUs, and do small
# MIG slices get more done per joule than a whole GPU? docs/kubernetes.md lists what it needs.
name: mlperf_ssd

cluster:
  name: dgx-a100
  scheduler: kubernetes
  namespace: benchmarks
  # NVIDIA's submission, with a Python of 3.9 or later added for the probe.
  image: registry.example.org/mlperf/ssd:v0.7
  python: /opt/probe/bin/python
  run_as_user: 1000           # leave it out on OpenShift
  node_selector: {kubernetes.io/hostname: dgx-a100}
  volumes:
    - {claim: coco, path: /data}
  env: {TORCH_HOME: /data/torch}   # holds the ResNet-34 weights
  mig_strategy: mixed
  mig_reconfigure: true       # needs rbac-mig.yaml; jobs then have the node one at a time
  prometheus: http://prometheus-operated.monitoring:9090

matrix:
  device: cuda
  devices_per_node: [1, 2, 4, 8]

metrics:
  images_per_second:          # of one copy
    pattern: 'avg\. samples / sec: (\S+)'
    unit: images/s
    better: higher

benchmarks:
  - name: epoch
    command: >-
      python -u /workspace/single_stage_detector/train.py --data /data/coco2017
      --use-fp16 --nhwc --pad-input --jit --delay-allreduce --opt-loss --no-save
      --batch-size {batch} --epochs 1
    params: {batch: 16}       # small, since the smallest slice has 5 GB
    strong: {}
    rounds: 1
    warmup: 0
    timeout: 2h
    matrix:
      include:                # each fills one GPU with independent trainings
        - {device: mig-1g.5gb, devices_per_node: 1, copies: 7}
        - {device: mig-2g.10gb, devices_per_node: 1, copies: 3}
        - {device: mig-3g.20gb, devices_per_node: 1, copies: 2}
        - {device: mig-7g.40gb, devices_per_node: 1}
    metrics:
      joint_images_per_second:
        {formula: images_per_second * copies, unit: images/s, better: higher, alert: false}
      images_per_joule:       # an epoch has 117,266 images
        {formula: 117266 / energy, unit: images/J, better: higher, alert: false}

  - name: to_target           # MLPerf's own figure: from run_start until the mAP reaches 0.23
    command: >-
      python -u /workspace/single_stage_detector/train.py --data /data/coco2017
      --use-fp16 --nhwc --pad-input --jit --delay-allreduce --opt-loss --no-save
      --batch-size 114 --epochs 80 --threshold 0.23
      --warmup 650 --warmup-factor 0 --lr 3.2e-3 --wd 1.3e-4
    format: mlperf
    strong: {}
    rounds: 1
    warmup: 0
    timeout: 4h
    when: schedule
    metrics:
      accuracy:
        pattern: '"eval_accuracy", "value": ([\d.]+)'
        better: higher
        alert: false
