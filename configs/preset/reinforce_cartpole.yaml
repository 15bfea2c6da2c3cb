# @package _global_
total_steps: 80_000
algo:
  lr: 5e-3
  lr_schedule: linear
  value_lr: 1e-2
  value_epochs: 2
network:
  hidden: [32]
