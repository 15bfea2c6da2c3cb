# @package _global_
total_steps: 81_920
algo:
  lr: 5e-3
  lr_schedule: linear
  value_lr: 1e-2
network:
  hidden: [32]
