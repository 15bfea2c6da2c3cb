# @package _global_
total_steps: 30_000
algo:
  lr: 7e-4
  value_lr: 5e-3
network:
  hidden: [32]
