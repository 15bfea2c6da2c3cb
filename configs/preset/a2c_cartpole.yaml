# @package _global_
total_steps: 80_000
algo:
  lr: 5e-3
  lr_schedule: linear
  gamma: 0.98
network:
  hidden: [32]
